package link_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/link"
	"github.com/outvane/outvane/internal/sandbox"
)

func TestMeterCountsBeneathTLSAndAllowsForHeaders(t *testing.T) {
	pki := sandbox.NewPKI(t)
	broker := sandbox.StartBroker(t, sandbox.BrokerOptions{TLS: pki})
	proxy := sandbox.StartProxy(t, broker.Addr)
	meter := new(link.Meter)
	conn, err := link.Dial(t.Context(), link.Options{
		Broker:   link.Broker{URL: broker.URLVia(proxy), TLS: config.TLS{CAFile: pki.CAFile}},
		ClientID: "a", KeepAlive: time.Minute, QueueBytes: 1 << 20, Meter: meter,
	}, nil, func(link.Message) {})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if counted, stream := meter.Bytes(), proxy.Bytes(sandbox.Both); counted <= stream {
		t.Errorf("counted %d bytes of a handshake of %d", counted, stream)
	}
	if err := conn.Deliver(t.Context(), link.Message{Topic: "t", Payload: make([]byte, 200_000)}); err != nil {
		t.Fatal(err)
	}
	sandbox.Eventually(t, "the count is a little over the stream's", func() error {
		if ratio := float64(meter.Bytes()) / float64(proxy.Bytes(sandbox.Both)); ratio < 1.04 || ratio > 1.12 {
			return fmt.Errorf("their ratio is %.3f", ratio)
		}
		return nil
	})
}
