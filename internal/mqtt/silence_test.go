package mqtt_test

import (
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/mqtt"
)

func dialVia(t *testing.T) (*mqtt.Conn, *sandbox.Proxy) {
	t.Parallel()
	broker := sandbox.StartBroker(t, sandbox.BrokerOptions{})
	proxy := sandbox.StartProxy(t, broker.Addr)
	options := mqtt.Options{Broker: mqtt.Broker{URL: broker.URLVia(proxy)}, ClientID: "a", Subscribe: []string{"t"}, KeepAlive: time.Minute, QueueBytes: 1 << 20}
	conn, err := mqtt.Dial(t.Context(), options, nil, func(mqtt.Message) {})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn, proxy
}

func TestAForgottenConnectionIsToldByANewOne(t *testing.T) {
	conn, proxy := dialVia(t)
	proxy.ForgetAll(sandbox.Drop)
	if err := conn.Deliver(t.Context(), mqtt.Message{Topic: "t"}); err == nil || !strings.Contains(err.Error(), "while a new one was answered") {
		t.Errorf("got %v", err)
	}
}

func TestALinkThatTurnsSlowIsNotCut(t *testing.T) {
	for name, c := range map[string]struct {
		shape sandbox.Shape
		bytes int
	}{
		"long":   {sandbox.Shape{Delay: 4 * time.Second}, 0},
		"narrow": {sandbox.Shape{BitsPerSecond: 10_000}, 8000}, // a new connection is answered long before this has left
	} {
		t.Run(name, func(t *testing.T) {
			conn, proxy := dialVia(t)
			proxy.Shape(sandbox.Both, c.shape)
			if err := conn.Deliver(t.Context(), mqtt.Message{Topic: "unheard", Payload: make([]byte, c.bytes)}); err != nil {
				t.Error(err)
			}
		})
	}
}

// TLS 1.3 sends its session tickets just as the login is being written.
func TestNoPingComesBeforeTheLogin(t *testing.T) {
	t.Parallel()
	pki := sandbox.NewPKI(t)
	cert, broker := pki.Client("a"), sandbox.StartBroker(t, sandbox.BrokerOptions{TLS: pki, ClientCerts: true})
	files := config.TLS{CAFile: pki.CAFile, CertFile: cert.CertFile, KeyFile: cert.KeyFile}
	for range 30 {
		conn, err := mqtt.Dial(t.Context(), mqtt.Options{Broker: mqtt.Broker{URL: broker.URL, TLS: files}, ClientID: "a", KeepAlive: time.Minute}, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		conn.Close()
	}
}
