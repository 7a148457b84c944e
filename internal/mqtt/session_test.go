package mqtt_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/mqtt"
)

// recordingSession is a session that notes what happens to it.
type recordingSession struct {
	mu    sync.Mutex
	lines []string
}

func (d *recordingSession) note(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, line)
}

func (d *recordingSession) count(text string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Count(strings.Join(d.lines, "\n"), text)
}

func (d *recordingSession) await(t *testing.T, text string, times int) {
	t.Helper()
	sandbox.Eventually(t, text, func() error {
		if n := d.count(text); n < times {
			return fmt.Errorf("%d times of %d", n, times)
		}
		return nil
	})
}

func (*recordingSession) Will() *mqtt.Message {
	return &mqtt.Message{Topic: "t", Payload: []byte("will")}
}
func (*recordingSession) Goodbye() *mqtt.Message {
	return &mqtt.Message{Topic: "t", Payload: []byte("goodbye")}
}
func (*recordingSession) Connected(out mqtt.Publisher) {
	out.Publish(mqtt.Message{Topic: "t", Payload: []byte("hello")})
}
func (d *recordingSession) Received(m mqtt.Message) { d.note("heard " + string(m.Payload)) }
func (d *recordingSession) Disconnected(err error)  { d.note("down: " + err.Error()) }

func run(t *testing.T, id string, broker mqtt.Broker) (d *recordingSession, stop func()) {
	d = &recordingSession{}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		mqtt.Run(ctx, mqtt.Options{Broker: broker, ClientID: id, Subscribe: []string{"t"}, KeepAlive: time.Minute, MaxBackoff: time.Second, QueueBytes: 1 << 10}, d)
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return d, stop
}

func TestEverySchemeAndLoginReconnectsAndResubscribes(t *testing.T) {
	pki := sandbox.NewPKI(t)
	cert, trust := pki.Client("a"), config.TLS{CAFile: pki.CAFile}
	for name, c := range map[string]struct {
		server sandbox.BrokerOptions
		client mqtt.Broker
	}{
		"mqtt":        {},
		"password":    {sandbox.BrokerOptions{Passwords: map[string]string{"a": "pass word"}}, mqtt.Broker{Username: "a", PasswordFile: sandbox.WriteFile(t, "p", "pass word\n")}},
		"mqtts":       {sandbox.BrokerOptions{TLS: pki}, mqtt.Broker{TLS: trust}},
		"certificate": {sandbox.BrokerOptions{TLS: pki, ClientCerts: true}, mqtt.Broker{TLS: config.TLS{CAFile: pki.CAFile, CertFile: cert.CertFile, KeyFile: cert.KeyFile}}},
		"ws":          {server: sandbox.BrokerOptions{WebSocket: true}},
		"wss":         {sandbox.BrokerOptions{WebSocket: true, TLS: pki}, mqtt.Broker{TLS: trust}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := sandbox.StartBroker(t, c.server)
			c.client.URL = broker.URL
			d, _ := run(t, "a", c.client)
			d.await(t, "heard hello", 1)
			broker.Restart()
			d.await(t, "heard hello", 2)
		})
	}
}

func TestABreakLeavesTheWillAndAStopTheGoodbye(t *testing.T) {
	broker := sandbox.StartBroker(t, sandbox.BrokerOptions{})
	proxy := sandbox.StartProxy(t, broker.Addr)
	watcher, _ := run(t, "watcher", mqtt.Broker{URL: broker.URL})
	watcher.await(t, "heard hello", 1)
	_, stop := run(t, "a", mqtt.Broker{URL: broker.URLVia(proxy)})
	watcher.await(t, "heard hello", 2)
	proxy.Cut()
	watcher.await(t, "heard will", 1)
	proxy.Restore()
	watcher.await(t, "heard hello", 3)
	stop()
	watcher.await(t, "heard goodbye", 1)
	run(t, "last", mqtt.Broker{URL: broker.URL})
	if watcher.await(t, "heard hello", 4); watcher.count("heard will") != 1 {
		t.Error("a clean stop left a will")
	}
}

func TestFailuresToConnectNameTheCure(t *testing.T) {
	pki := sandbox.NewPKI(t)
	secure := sandbox.StartBroker(t, sandbox.BrokerOptions{TLS: pki})
	locked := sandbox.StartBroker(t, sandbox.BrokerOptions{Passwords: map[string]string{"a": "b"}})
	for want, url := range map[string]string{
		"--ca-file":          secure.URL,
		"scheme and port":    "mqtt://" + secure.Addr,
		"check the username": locked.URL,
	} {
		d, _ := run(t, "a", mqtt.Broker{URL: url})
		d.await(t, want, 1)
	}
}

func TestPublishNeverBlocksAndStopIsPromptOnADeadLink(t *testing.T) {
	broker := sandbox.StartBroker(t, sandbox.BrokerOptions{})
	proxy := sandbox.StartProxy(t, broker.Addr)
	options := mqtt.Options{Broker: mqtt.Broker{URL: broker.URLVia(proxy)}, ClientID: "a", KeepAlive: time.Minute, QueueBytes: 1 << 20}
	conn, err := mqtt.Dial(t.Context(), options, nil, func(mqtt.Message) {})
	if err != nil {
		t.Fatal(err)
	}
	proxy.Blackhole(sandbox.Both)
	large := mqtt.Message{Topic: "t", Payload: make([]byte, 1<<20)}
	for sent := 0; conn.Publish(large); sent++ {
		if sent > 1000 {
			t.Fatal("the queue has no bound")
		}
	}
	conn.Close()

	// The handshake would otherwise wait for the whole of its timeout.
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := mqtt.Dial(ctx, options, nil, func(mqtt.Message) {}); err == nil {
		t.Error("connected through a black hole")
	}
}

func TestResolveRefusesWithTheCure(t *testing.T) {
	for want, broker := range map[string]mqtt.Broker{
		"is not set":              {},
		"must start with mqtt://": {URL: "localhost:1883"},
		"names no host":           {URL: "mqtt://:1883"},
		"from 1 to 65535":         {URL: "mqtt://localhost:70000"},
		"--password-file":         {URL: "mqtt://me:hunter2@localhost"},
		"is not a URL":            {URL: "mqtt://me:hunter2@local host"},
		"add --username":          {URL: "mqtt://localhost", PasswordFile: "p"},
		"does not use TLS":        {URL: "mqtt://localhost", TLS: config.TLS{CAFile: "ca"}},
		"both its cert-file":      {URL: "mqtts://localhost", TLS: config.TLS{CertFile: "c"}},
		"holds no certificate":    {URL: "mqtts://localhost", TLS: config.TLS{CAFile: sandbox.WriteFile(t, "ca", "text")}},
	} {
		if _, err := broker.Resolve(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want %q", broker, err, want)
		}
	}
	for url, want := range map[string]string{"tcp://b": "b:1883", "ssl://b": "b:8883", "MQTTS://[::1]": "[::1]:8883", "wss://b/mqtt": "b:443"} {
		if e, err := (mqtt.Broker{URL: url}).Resolve(); err != nil || e.URL.Host != want {
			t.Errorf("%s: got %v, %v", url, e.URL, err)
		}
	}
}
