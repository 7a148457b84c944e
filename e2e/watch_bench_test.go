package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// BenchmarkTopLoadsTenThousandDevices times top from its start to a printed table, on what a real broker retains.
func BenchmarkTopLoadsTenThousandDevices(b *testing.B) {
	const devices = 10_000
	s := &stack.Stack{T: b, Fleet: "large", Broker: sandbox.StartBroker(b, sandbox.BrokerOptions{Config: "max_queued_messages 100000"})}
	options := mqtt.Options{Broker: mqtt.Broker{URL: s.Broker.URL}, ClientID: "devices", KeepAlive: time.Minute, QueueBytes: 64 << 20}
	conn, err := mqtt.Dial(context.Background(), options, nil, func(mqtt.Message) {})
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()
	state := `{"agentVersion":"1.0","heartbeatSeconds":10,"inventory":{"osImage":"` + strings.Repeat("x", 1000) + `"}}`
	for i := range devices {
		name := fmt.Sprintf("device-%05d", i)
		conn.Publish(mqtt.Message{Topic: s.Topic(name, topics.KindState), Retained: true, Payload: []byte(state)})
		conn.Publish(mqtt.Message{Topic: s.Topic(name, topics.KindPresence), Retained: true, Payload: []byte(`{"reason":"Stopped","connectionId":"c","runId":"r"}`)})
	}
	if err := conn.Deliver(context.Background(), mqtt.Message{Topic: "flushed"}); err != nil {
		b.Fatal(err)
	}
	top := viewer(s, "top")
	for b.Loop() {
		out, err := top.Output(b)
		if rows := strings.Count(out, " 1.0 "); err != nil || rows != devices || strings.Count(out, "Stopped") != devices {
			b.Fatalf("%d whole rows: %v", rows, err)
		}
	}
}
