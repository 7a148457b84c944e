package mqtt_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/mqtt"
)

func TestMeterCountsBeneathTLSAndAllowsForHeaders(t *testing.T) {
	pki := sandbox.NewPKI(t)
	broker := sandbox.StartBroker(t, sandbox.BrokerOptions{TLS: pki})
	proxy := sandbox.StartProxy(t, broker.Addr)
	meter := new(mqtt.Meter)
	conn, err := mqtt.Dial(t.Context(), mqtt.Options{
		Broker:   mqtt.Broker{URL: broker.URLVia(proxy), TLS: config.TLS{CAFile: pki.CAFile}},
		ClientID: "a", KeepAlive: time.Minute, QueueBytes: 1 << 20, Meter: meter,
	}, nil, func(mqtt.Message) {})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if counted, stream := meter.Bytes(), proxy.Bytes(sandbox.Both); counted <= stream {
		t.Errorf("counted %d bytes of a handshake of %d", counted, stream)
	}
	if err := conn.Deliver(t.Context(), mqtt.Message{Topic: "t", Payload: make([]byte, 200_000)}); err != nil {
		t.Fatal(err)
	}
	sandbox.Eventually(t, "the count is a little over the stream's", func() error {
		if ratio := float64(meter.Bytes()) / float64(proxy.Bytes(sandbox.Both)); ratio < 1.04 || ratio > 1.12 {
			return fmt.Errorf("their ratio is %.3f", ratio)
		}
		return nil
	})
}
