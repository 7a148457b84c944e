package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// topicsOfName returns the topics that a device of this name writes, and those that it reads.
func topicsOfName(fleet, name string) (up, down []string) {
	for _, kind := range []topics.Kind{topics.KindPresence, topics.KindState, topics.KindSample, topics.KindEvent, topics.KindReport, topics.KindAssigned, topics.KindBacklog} {
		up = append(up, topics.Topic{Fleet: fleet, Device: name, Kind: kind}.String())
	}
	for _, kind := range []topics.Kind{topics.KindAck, topics.KindResync, topics.KindAssignment} {
		down = append(down, topics.Topic{Fleet: fleet, Device: name, Kind: kind}.String())
	}
	return up, down
}

func sentBy(sender string, topics ...string) (messages []string) {
	for _, topic := range topics {
		messages = append(messages, topic+" "+sender)
	}
	return messages
}

// hearsExactly waits for what is wanted, since the client hands messages over a moment after it has read them.
func hearsExactly(t *testing.T, who string, l *mqttLogin, want []string) {
	t.Helper()
	sandbox.Eventually(t, who+" hears enough", func() error {
		if got := l.all(); len(got) < len(want) {
			return fmt.Errorf("-want +got:\n%s", cmp.Diff(want, got))
		}
		return nil
	})
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(l.all()))); diff != "" {
		t.Errorf("%s hears, -want +got:\n%s", who, diff)
	}
}

// Everybody publishes to every topic and subscribes to all, and only what each role needs gets through.
func TestEachIdentityHasItsOwnRightsAndNoMore(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "a", "b", "bridge", "operator") // the last two are devices like any other
	f.run("enroll", "--viewer", "v")
	f.run("init", "--fleet", "other", "--host", sandbox.FreeAddr(t), "--device-port", portOf(sandbox.FreeAddr(t)))
	f.run("enroll", "--fleet", "other", "x")
	f.startBroker()
	otherFleet := filepath.Join(f.work, "outvane-pki", "other")
	logins := map[string]*mqttLogin{
		"a": f.login(f.bundle("devices/a")), "b": f.login(f.bundle("devices/b")),
		"bridge": f.login(f.bundle("devices/bridge")), "operator": f.login(f.bundle("devices/operator")),
		"bridge_" + f.Fleet: f.login(f.bundle("bridge")), "operator_" + f.Fleet: f.login(f.bundle("operator")),
		"viewer_v": f.login(f.bundle("viewers/v")),
		"x":        f.login(filepath.Join(otherFleet, "devices", "x.yaml")), "bridge_other": f.login(filepath.Join(otherFleet, "bridge.yaml")),
	}
	discovery := func(name string) string { return "homeassistant/device/" + name + "/config" }
	everything := []string{topics.Probe(f.Fleet), topics.Probe("other"), "outvane/v1/" + f.Fleet + "/devices/a/more"}
	for name := range logins {
		for _, fleet := range []string{f.Fleet, "other"} {
			up, down := topicsOfName(fleet, name)
			everything = slices.Concat(everything, up, down)
		}
		everything = append(everything, discovery(name))
	}
	for name, l := range logins {
		l.publish(name, everything...)
	}

	bridge, operator := "bridge_"+f.Fleet, "operator_"+f.Fleet
	want := map[string][]string{bridge: sentBy(bridge, topics.Probe(f.Fleet)), "bridge_other": sentBy("bridge_other", topics.Probe("other"))}
	var aside []string // what viewers hear, and the bridge does not
	for name := range logins {
		up, down := topicsOfName(f.Fleet, name)
		aside = append(aside, sentBy(bridge, down...)...)
		if name != operator {
			want[bridge] = append(want[bridge], sentBy(operator, up[:2]...)...)
			aside = append(aside, sentBy(operator, discovery(name))...)
		}
		if input.CheckName(name) != nil {
			continue
		}
		aside = append(aside, sentBy(name, discovery(name))...)
		if name == "x" {
			up, down = topicsOfName("other", name)
			want[name], want["bridge_other"] = sentBy("bridge_other", down...), append(want["bridge_other"], sentBy(name, up...)...)
		} else {
			want[name], want[bridge] = sentBy(bridge, down...), append(want[bridge], sentBy(name, up...)...)
		}
	}
	want[operator], want["viewer_v"] = slices.Concat(want[bridge], aside), slices.Concat(want[bridge], aside)
	want["viewer_v"] = slices.DeleteFunc(want["viewer_v"], func(m string) bool {
		return strings.Contains(m, "/assignment ") && !strings.Contains(m, "/viewer_v/") // nothing is assigned to such a name
	})
	for name, l := range logins {
		if input.CheckName(name) != nil {
			// Like any user it reads the control topics of its own name, and it is denied the others.
			fleet := f.Fleet
			if name == "bridge_other" {
				fleet = "other"
			}
			up, down := topicsOfName(fleet, name)
			if strings.HasPrefix(name, "bridge_") {
				want[name] = append(want[name], sentBy(name, down...)...)
			}
			want[name] = slices.DeleteFunc(want[name], func(m string) bool {
				topic, _, _ := strings.Cut(m, " ")
				return slices.Contains(up, topic) || topic == discovery(name)
			})
		}
		hearsExactly(t, name, l, want[name])
	}

	t.Run("a device cannot evict another", func(t *testing.T) {
		for _, id := range []string{"a", mqtt.ForDevice(mqtt.Broker{}, f.Fleet, "a", 0).ClientID, bridge} {
			if _, err := tryLogin(t, mqtt.Broker{Bundle: f.bundle("devices/b")}, id); err != nil {
				t.Fatal(err)
			}
		}
		logins["a"].all() // fails on a closed connection
		logins[bridge].all()
	})
	t.Run("strangers are refused", func(t *testing.T) {
		own, err := bundle.Read(f.bundle("devices/a"))
		foreign, foreignErr := bundle.Read(filepath.Join(otherFleet, "devices", "x.yaml"))
		if err != nil || foreignErr != nil {
			t.Fatal(err, foreignErr)
		}
		foreign.Broker, foreign.CA = own.Broker, own.CA
		anonymous := bundle.Bundle{Broker: own.Broker, CA: own.CA}
		for who, broker := range map[string]mqtt.Broker{
			"no certificate":          {InMemory: &anonymous},
			"a name and nothing else": {InMemory: &anonymous, Username: "a"},
			"no TLS":                  {URL: "mqtt://" + f.Broker.Addr},
			"another fleet's device":  {InMemory: &foreign},
		} {
			if _, err := tryLogin(t, broker, rand.Text()); err == nil {
				t.Errorf("a client with %s got in", who)
			}
		}
	})
}

func TestARetiredDeviceIsCutOffAndLeavesNothing(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "a", "b")
	f.run("enroll", "--viewer", "v")
	first := f.carried("devices/a")
	f.run("renew", "a")
	second := f.carried("devices/a")
	f.startBroker()
	viewer, a, b := f.login(f.bundle("viewers/v")), f.login(first), f.login(f.bundle("devices/b"))
	upA, _ := topicsOfName(f.Fleet, "a")
	upB, _ := topicsOfName(f.Fleet, "b")
	for _, topic := range []string{upA[0], upA[1], "homeassistant/device/a/config"} {
		a.deliver(mqtt.Message{Topic: topic, Payload: []byte("a"), Retained: true})
	}
	b.deliver(mqtt.Message{Topic: upB[0], Payload: []byte("b"), Retained: true})

	f.fails([]string{"retire", "a", "--wait", "0s"}, "not finished, since the broker still admits")
	f.fails([]string{"doctor"}, "^BROKEN +revocation +the broker still admits")

	// The reload alone leaves it connected, but unable to publish.
	f.reload()
	a.publish("after the reload", upA[2])
	b.publish("b", upB[2])
	hearsExactly(t, "a viewer", viewer, append(sentBy("a", upA[0], upA[1], "homeassistant/device/a/config"), sentBy("b", upB[0], upB[2])...))

	f.run("retire", "a")
	sandbox.Eventually(t, "the end of its connection", func() error {
		if a.Err() == nil {
			return fmt.Errorf("it is open")
		}
		return nil
	})
	b.all()
	f.fails([]string{"doctor", "--bundle", second}, "^BROKEN +TLS +the broker says that this certificate is revoked")

	// The name can be used again, but not by the old certificates, and nothing of the old device shows.
	if out := f.run("enroll", "a"); !strings.Contains(out, "reload") {
		t.Errorf("enroll does not ask for the reload that lifts the ban:\n%s", out)
	}
	f.reload()
	for _, old := range []string{first, second} {
		if _, err := tryLogin(t, mqtt.Broker{Bundle: old}, "a"); err == nil {
			t.Error("a revoked certificate got in")
		}
	}
	viewer = f.login(f.bundle("viewers/v"))
	f.login(f.bundle("devices/a")).publish("new", upA[2])
	hearsExactly(t, "a later viewer", viewer, []string{upB[0] + " b", upA[2] + " new"})

	viewerBundle := f.carried("viewers/v")
	f.run("retire", "viewer_v", "--reload", f.reloadCommand())
	if _, err := tryLogin(t, mqtt.Broker{Bundle: viewerBundle}, "v"); err == nil {
		t.Error("a retired viewer got in")
	}
}

func TestTheBrokerHandsOverTheRetainedMessagesOfTenThousandDevices(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "--viewer", "v")
	f.startBroker()
	operator, err := tryLogin(t, mqtt.Broker{Bundle: f.bundle("operator")}, "operator")
	if err != nil {
		t.Fatal(err)
	}
	const devices = 10_000
	for i := range devices {
		up, _ := topicsOfName(f.Fleet, fmt.Sprint("d", i))
		operator.Publish(mqtt.Message{Topic: up[0], Payload: make([]byte, 100), Retained: true})
		operator.Publish(mqtt.Message{Topic: up[1], Payload: make([]byte, 2000), Retained: true})
	}
	operator.all()
	viewer := f.login(f.bundle("viewers/v"))
	sandbox.Eventually(t, "every retained message", func() error {
		if n := len(viewer.all()); n != 2*devices {
			return fmt.Errorf("%d have come", n)
		}
		return nil
	})
}

func TestTheManualsACLWorksWithPasswords(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(sandbox.Root(t), "docs", "reference", "security.md"))
	if err != nil {
		t.Fatal(err)
	}
	acl := regexp.MustCompile("(?s)```text\n(pattern .*?)```").FindSubmatch(page)[1]
	s := newStackWith(t, nil, sandbox.BrokerOptions{
		ACL: string(acl), Config: "use_username_as_clientid true",
		Passwords: map[string]string{"pi-7": "secret", "bridge_default": "secret", "operator_default": "secret", "viewer_alice": "secret"},
	})
	s.Fleet = "default"
	as := func(user string, args ...string) []string {
		return append(args, "--username", user, "--password-file", sandbox.WriteFile(t, "password", "secret\n"))
	}
	s.StartBridge(as("bridge_default")...)
	agent := s.StartAgent("pi-7", as("pi-7")...)
	agent.AwaitDrained()
	awaitPrinted(t, viewer(s, as("viewer_alice", "doctor", "pi-7")...), "^ok +ack +the bridge acks pi-7")
	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}

	awaitPrinted(t, viewer(s, as("operator_default", "retire", "pi-7", "--revoke=false")...), "^Cleared the retained topics")
	if _, err := viewer(s, as("viewer_alice", "describe", "pi-7")...).Output(t); err == nil || !strings.Contains(err.Error(), "nothing is known") {
		t.Errorf("describe after retire: %v", err)
	}
}
