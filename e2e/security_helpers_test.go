package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
)

// shortDir is a temporary directory whose path is short enough for a socket.
func shortDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "outvane-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// secured is a fleet made by outvane init, on a mosquitto that runs from its folder untouched.
type secured struct {
	*stack.Stack
	t    *testing.T
	work string
	// deviceAddr is that of the device port.
	deviceAddr string
}

// newSecured makes the test parallel. Its broker is not started yet.
func newSecured(t *testing.T) *secured {
	t.Helper()
	t.Parallel()
	addr := sandbox.FreeAddr(t)
	f := &secured{t: t, work: shortDir(t), Stack: &stack.Stack{
		T: t, Fleet: fmt.Sprint("f", fleets.Add(1)), Broker: &sandbox.Broker{Addr: addr, URL: "mqtts://" + addr},
	}}
	f.deviceAddr = sandbox.FreeAddr(t)
	f.run("init", "--host", addr, "--device-port", portOf(f.deviceAddr), "--fleet", f.Fleet)
	return f
}

func portOf(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }

func (f *secured) startBroker() {
	f.t.Helper()
	dir := filepath.Join(f.work, "outvane-pki", "broker")
	// Having changed user, it would outlive a test that is killed. The install page's test lets it change.
	config := sandbox.WriteFile(f.t, "mosquitto.conf", "user root\ninclude_dir "+dir+"\n")
	f.Broker.Process = sandbox.Command{Path: sandbox.Tool(f.t, "mosquitto"), Args: []string{"-c", config}, Dir: dir}.Start(f.t)
	f.Broker.AwaitLog(" running")
}

// reloadCommand is for --reload.
func (f *secured) reloadCommand() string { return fmt.Sprint("kill -HUP ", f.Broker.Pid()) }

// reload returns once the broker has begun to reload, which it finishes before it serves anybody.
func (f *secured) reload() {
	f.t.Helper()
	before := strings.Count(f.Broker.Log(), "Reloading config")
	f.Broker.Signal(syscall.SIGHUP)
	sandbox.Eventually(f.t, "the reload", func() error {
		if strings.Count(f.Broker.Log(), "Reloading config") == before {
			return fmt.Errorf("the log is %s", f.Broker.Log())
		}
		return nil
	})
}

func (f *secured) tool(args ...string) sandbox.Command {
	return sandbox.Command{Path: sandbox.Build(f.t, "outvane"), Args: args, Dir: f.work}
}

func (f *secured) run(args ...string) string {
	f.t.Helper()
	out, err := f.tool(args...).Output(f.t)
	if err != nil {
		f.t.Fatalf("%v\n%s", err, out)
	}
	return out
}

// fails runs outvane, which must fail, and say all of the patterns.
func (f *secured) fails(args []string, patterns ...string) {
	f.t.Helper()
	out, err := f.tool(args...).Output(f.t)
	if err == nil {
		f.t.Fatalf("outvane %s succeeded:\n%s", args, out)
	}
	if err := showsAll(out+err.Error(), patterns...); err != nil {
		f.t.Error(err)
	}
}

// bundle returns a path such as that of "bridge" or "devices/a".
func (f *secured) bundle(name string) string {
	return filepath.Join(f.work, "outvane-pki", f.Fleet, name+".yaml")
}

// carried copies a bundle out of the folder, as to a device.
func (f *secured) carried(name string) string {
	f.t.Helper()
	text, err := os.ReadFile(f.bundle(name))
	if err != nil {
		f.t.Fatal(err)
	}
	return sandbox.WriteFile(f.t, "bundle.yaml", string(text))
}

// mqttLogin is one client, which remembers each message as its topic, a space and its payload.
type mqttLogin struct {
	*mqtt.Conn
	t     *testing.T
	mu    sync.Mutex
	heard []string
}

func tryLogin(t *testing.T, broker mqtt.Broker, clientID string, filters ...string) (l *mqttLogin, err error) {
	l = &mqttLogin{t: t}
	options := mqtt.Options{Broker: broker, ClientID: clientID, Subscribe: filters, KeepAlive: 10 * time.Minute, QueueBytes: 64 << 20}
	l.Conn, err = mqtt.Dial(t.Context(), options, nil, func(m mqtt.Message) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.heard = append(l.heard, m.Topic+" "+string(m.Payload))
	})
	if err == nil {
		t.Cleanup(l.Close)
	}
	return l, err
}

// login subscribes to everything, so that only the ACL limits what it hears.
func (f *secured) login(bundle string) *mqttLogin {
	f.t.Helper()
	l, err := tryLogin(f.t, mqtt.Broker{Bundle: bundle}, rand.Text(), "#", "$SYS/#")
	if err != nil {
		f.t.Fatalf("logging in with %s: %v", bundle, err)
	}
	return l
}

func (l *mqttLogin) deliver(m mqtt.Message) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.t.Context(), sandbox.Timeout)
	defer cancel()
	if err := l.Deliver(ctx, m); err != nil {
		l.t.Fatalf("publishing to %s: %v", m.Topic, err)
	}
}

func (l *mqttLogin) publish(payload string, topics ...string) {
	l.t.Helper()
	for _, topic := range topics {
		l.deliver(mqtt.Message{Topic: topic, Payload: []byte(payload)})
	}
}

// all returns every message that the broker has passed on so far: those come before the answer to a later one.
func (l *mqttLogin) all() []string {
	l.t.Helper()
	l.publish("", "nobody/may/write/here")
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.heard)
}
