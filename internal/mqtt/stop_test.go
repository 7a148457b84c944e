package mqtt_test

import (
	"context"
	"errors"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/mqtt"
)

func TestAStopInterruptsAWebSocketHandshake(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = mqtt.Dial(ctx, mqtt.Options{Broker: mqtt.Broker{URL: "ws://" + mute.Addr().String()}}, nil, nil)
	if !errors.Is(err, context.DeadlineExceeded) || errors.As(err, new(*net.OpError)) {
		t.Errorf("got %v, want the context's own error", err)
	}
}

func TestABreakInMidFlowDoesNotHoldUpTheNextConnection(t *testing.T) {
	broker := sandbox.StartBroker(t, sandbox.BrokerOptions{})
	proxy := sandbox.StartProxy(t, broker.Addr)
	options := mqtt.Options{Broker: mqtt.Broker{URL: broker.URLVia(proxy)}, ClientID: "a", KeepAlive: time.Minute, QueueBytes: 1 << 20}
	for round := range 40 {
		conn, err := mqtt.Dial(t.Context(), options, nil, func(mqtt.Message) {})
		if err != nil {
			t.Fatal(err)
		}
		for sent := 0; conn.Err() == nil; sent++ {
			if conn.Publish(mqtt.Message{Topic: "t", Payload: []byte("ack")}); sent == 5000 {
				proxy.Cut()
			}
			runtime.Gosched()
		}
		start := time.Now()
		if conn.Close(); time.Since(start) > 25*time.Second {
			t.Fatalf("round %d: closing took %v", round, time.Since(start))
		}
		proxy.Restore()
	}
}
