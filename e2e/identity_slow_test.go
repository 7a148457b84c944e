//go:build slow

package e2e

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// withAndWithoutACluster starts the broker, and no bridge.
func withAndWithoutACluster(t *testing.T, test func(*testing.T, *secured)) {
	t.Parallel()
	for _, mode := range []string{"alone", "cluster"} {
		t.Run(mode, func(t *testing.T) {
			f := newSecured(t)
			if mode == "cluster" {
				joinCluster(f.Stack, shared)
			}
			f.startBroker()
			test(t, f)
		})
	}
}

func (f *secured) awaitOutput(args []string, patterns ...string) {
	f.t.Helper()
	sandbox.Eventually(f.t, "outvane "+strings.Join(args, " "), func() error { return showsAll(f.run(args...), patterns...) })
}

// awaitCount waits until a log has a text so many times.
func awaitCount(t *testing.T, a *stack.Agent, text string, times int) {
	t.Helper()
	sandbox.Eventually(t, fmt.Sprintf("%s logs %q %d times", a.Name, text, times), func() error {
		if n := strings.Count(a.Log(), text); n < times {
			return fmt.Errorf("it has %d times", n)
		}
		return nil
	})
}

// killRepeatedly kills an agent at seeded moments of its first second or so.
func killRepeatedly(a *stack.Agent, times int) {
	for r := rand.New(rand.NewPCG(1, uint64(times))); times > 0; times-- {
		time.Sleep(time.Duration(r.IntN(1<<r.IntN(11))) * time.Millisecond)
		a.Restart()
	}
}

const renewed = "the new certificate works"

func TestSlowCertificatesRenewAndExpiredDevicesReturn(t *testing.T) {
	withAndWithoutACluster(t, func(t *testing.T, f *secured) {
		bridge := f.startOwnBridge()
		stays, off, retired := named(f.Stack, "stays"), named(f.Stack, "off"), named(f.Stack, "retired")
		f.run("enroll", stays, off, retired, "--valid-for", "90s", "--labels", "site=lyon")
		file := f.carried("devices/" + stays)
		before, _ := os.ReadFile(file)
		agents := map[string]*stack.Agent{
			stays: f.startWith(stays, file), retired: f.startWith(retired, f.carried("devices/"+retired)),
			off: f.StartAgent(off, "--bundle", f.carried("devices/"+off)), // through a link that can be cut
		}
		for name, a := range agents {
			sandbox.Eventually(t, name+" has its return certificate", func() error {
				stored, _ := os.ReadFile(filepath.Join(a.DataDir, "identity.yaml"))
				return showsAll(string(stored), "returnCertificate")
			})
		}
		agents[retired].Kill()
		agents[off].Link.Cut()
		f.run("retire", retired, "--reload", f.reloadCommand())

		joined := f.startWith(named(f.Stack, "box"), f.joinFile("--uses", "1", "--auto-approve", "--device-valid-for", "90s"))
		killRepeatedly(joined, 8)
		name := joined.AwaitDrained().Device

		awaitCount(t, agents[stays], renewed, 1)
		awaitCount(t, agents[stays], renewed, 2)
		backlog := agents[off].AwaitPending(60).Buffer
		if err := agents[off].Stop(); err != nil || strings.Contains(agents[off].Log(), renewed) {
			t.Fatalf("it has not expired: %v", err)
		}
		agents[off].Link.Restore()
		killRepeatedly(agents[off], 8)
		agents[retired].Restart()
		agents[off].AwaitDrained()
		awaitHistory(t, bridge, off, backlog.Pending)
		agents[retired].AwaitLog("the broker refuses the login")

		awaitCount(t, agents[stays], renewed, 3)
		awaitCount(t, joined, renewed, 2)
		joined.Restart()
		if got := joined.AwaitDrained().Device; got != name {
			t.Errorf("%s has become %s", name, got)
		}
		s := agents[stays].Await("has no warning", hasReason(topics.CertificateExpiring, "CertificateValid"))
		awaitHistory(t, bridge, stays, s.Buffer.Produced)
		if after, _ := os.ReadFile(file); string(after) != string(before) || strings.Contains(agents[stays].Log(), "lost the broker") {
			t.Errorf("the bundle was written, or the link was lost:\n%s", agents[stays].Log())
		}
		if s, _ := agents[retired].TryStatus(); s.Link.Connected || strings.Contains(agents[retired].Log(), renewed) {
			t.Errorf("the retired device is back: %+v", s.Link)
		}
		f.awaitOutput([]string{"list"}, stays+" .*reported +site=lyon", name+" .*reported")
		if f.Cluster != nil {
			f.AwaitDevice(off, "is ready, with its labels", func(d *v1alpha1.EdgeDevice) bool {
				return d.Labels["device.outvane.dev/site"] == "lyon" && d.Status.Conditions[0].Reason == topics.EdgeReady
			})
		}
	})
}

func TestSlowTheBrokerMovesWithOneDeviceAway(t *testing.T) {
	withAndWithoutACluster(t, func(t *testing.T, f *secured) {
		bridge := f.startOwnBridge()
		here, away, file := named(f.Stack, "here"), named(f.Stack, "away"), f.joinFile("--auto-approve")
		f.run("enroll", here, away)
		agents := []*stack.Agent{f.startWith(here, f.carried("devices/"+here)), f.startWith(named(f.Stack, "box"), file), f.startWith(away, f.carried("devices/"+away))}
		for _, a := range agents {
			a.AwaitDrained()
		}
		joined := agents[1].AwaitDrained().Device
		agents[2].Kill()

		addr, deviceAddr := sandbox.FreeAddr(t), sandbox.FreeAddr(t)
		f.run("broker", "move", addr, "--device-port", portOf(deviceAddr))
		bridge.AwaitLog("devices are ordered to this broker")
		status := []string{"broker", "status"}
		f.awaitOutput(status, here+" +NotMoved", away+" +Away", "Moved: 0 of 3")

		// The new broker's device port is not open at first, as behind a firewall.
		config := filepath.Join(f.work, "outvane-pki", "broker", "mosquitto.conf")
		text, _ := os.ReadFile(config)
		hidden := sandbox.FreeAddr(t)
		if err := os.WriteFile(config, []byte(strings.Replace(string(text), "listener "+portOf(deviceAddr), "listener "+portOf(hidden), 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		old := f.Broker.Process
		f.startBroker()
		killRepeatedly(agents[0], 8)
		agents[1].Await("has gone back", func(s uplink.Status) bool {
			return s.Link.Answered && hasReason(topics.IdentityProblem, "MoveFailed")(s)
		})
		f.awaitOutput(status, here+" +Moved +mqtts://"+addr, joined+" +NotMoved .*does not work", away+" +Away", "Moved: 1 of 3")
		f.fails([]string{"broker", "finish"}, "2 devices would be left behind")

		if err := os.WriteFile(config, text, 0o600); err != nil {
			t.Fatal(err)
		}
		f.Broker.Restart()
		agents[2].Restart()
		// A box from the old image joins at the old address, and follows too.
		agents = append(agents, f.startWith(named(f.Stack, "late"), file))
		f.awaitOutput(status, joined+" +Moved +mqtts://"+deviceAddr, away+" +Moved", "Moved: 4 of 4")
		f.run("broker", "finish")
		old.Kill()
		for _, a := range agents {
			a.Restart()
			s := a.AwaitDrained()
			if f.Cluster != nil {
				f.AwaitReason(s.Device, topics.EdgeReady)
			}
		}
	})
}

func TestSlowABrokerGetsAnotherName(t *testing.T) {
	f := newSecured(t)
	f.startBroker()
	bridge := f.startOwnBridge()
	f.run("enroll", "a")
	a := f.startWith("a", f.carried("devices/a"))
	a.AwaitDrained()
	f.run("broker", "move", "localhost")
	f.reload()
	bridge.AwaitLog("two addresses lead to one broker")
	f.awaitOutput([]string{"broker", "status"}, "a +Moved +mqtts://localhost:")
	losses := strings.Count(bridge.Log(), "lost the broker")
	acked := a.AwaitDrained().Buffer.Acked
	a.Await("gets ten more acks", func(s uplink.Status) bool { return s.Buffer.Acked >= acked+10 })
	if strings.Count(bridge.Log(), "lost the broker") > losses {
		t.Errorf("the bridge still evicts itself:\n%s", bridge.Log())
	}
}

func TestSlowANewBoxTakesOverAName(t *testing.T) {
	f := newSecured(t)
	f.startBroker()
	bridge := f.startOwnBridge()
	f.run("enroll", "till", "--labels", "site=lyon")
	old, box := f.startWith("till", f.carried("devices/till")), f.startWith("box", f.joinFile("--auto-approve"))
	records := old.AwaitDrained().Buffer.Produced
	first := box.AwaitDrained().Device
	box.Kill()
	f.run("replace", "till", "--with", first, "--reload", f.reloadCommand())
	retire := []string{"retire", first, "--reload", f.reloadCommand()}
	f.fails(retire, "has yet to take the name till")
	box.Restart()
	box.Await("has the name", func(s uplink.Status) bool { return s.Device == "till" && s.Link.Answered })
	box.AwaitLog(renewed)
	old.AwaitLog("the broker refuses the login")
	box.AwaitDrained()
	f.run(retire...)
	box.Restart()
	box.Await("has it after a kill", func(s uplink.Status) bool { return s.Device == "till" && s.Link.Answered })
	awaitHistory(t, bridge, "till", records+1)
}

func TestSlowARestoreLearnsLaterRevocationsFromTheBridge(t *testing.T) {
	f := newSecured(t)
	f.startBroker()
	f.startOwnBridge()
	f.run("enroll", "gone", "kept", "swapped")
	passphrase := regexp.MustCompile(`here: (\w+)`).FindStringSubmatch(f.run("backup", "backup.age"))[1]
	f.run("enroll", "later", "newcomer", "--labels", "site=lyon")
	stolen := []string{f.carried("devices/gone"), f.carried("devices/later"), f.carried("devices/swapped"), f.carried("devices/newcomer")}
	f.startWith("newcomer", stolen[3]).AwaitDrained()
	f.run("retire", "gone", "later", "--reload", f.reloadCommand())
	f.run("replace", "swapped", "--reload", f.reloadCommand())

	laptop := &secured{Stack: f.Stack, t: t, work: shortDir(t)}
	out := laptop.run("restore", filepath.Join(f.work, "backup.age"), "--passphrase-file", sandbox.WriteFile(t, "passphrase", passphrase))
	if err := showsAll(out, "Still revoked.* gone, swapped"); err != nil {
		t.Error(err)
	}
	f.Broker.Kill()
	laptop.startBroker()
	laptop.run("retire", "newcomer", "--reload", laptop.reloadCommand())
	laptop.login(laptop.bundle("devices/kept"))
	for _, file := range stolen {
		if _, err := tryLogin(t, mqtt.Broker{Bundle: file}, "thief"); err == nil {
			t.Errorf("the restored folder's broker admits %s", file)
		}
	}
}

// dropPackets stands for a firewall at an address, until it is closed: Linux answers no SYN while a listener's queue is full.
func dropPackets(t *testing.T, addr string) io.Closer {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	raw, _ := listener.(*net.TCPListener).SyscallConn()
	if controlErr := raw.Control(func(fd uintptr) { err = syscall.Listen(int(fd), 0) }); controlErr != nil || err != nil {
		t.Fatal(controlErr, err)
	}
	queued, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { queued.Close() })
	return listener
}

func TestSlowAClosedDevicePortCostsADeviceNeitherItsLinkNorItsIdentity(t *testing.T) {
	f := newSecured(t)
	config := filepath.Join(f.work, "outvane-pki", "broker", "mosquitto.conf")
	text, _ := os.ReadFile(config)
	if err := os.WriteFile(config, []byte(strings.Replace(string(text), "listener "+portOf(f.deviceAddr), "listener "+portOf(sandbox.FreeAddr(t)), 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	firewall := dropPackets(t, f.deviceAddr)
	f.startBroker()
	f.startOwnBridge()
	f.run("enroll", "a", "--valid-for", "1m")
	end := time.Now().Add(time.Minute + time.Second)
	a := f.startWith("a", f.carried("devices/a"))
	a.AwaitDrained()
	a.Await("has outlived its certificate", func(uplink.Status) bool { return time.Now().After(end) })
	acked := a.AwaitDrained().Buffer.Acked
	a.Await("still gets acks", func(s uplink.Status) bool { return s.Buffer.Acked > acked })
	if strings.Count(a.Log(), "connected to the broker") != 1 {
		t.Errorf("it has left its connection:\n%s", a.Log())
	}

	a.Kill()
	if err := errors.Join(firewall.Close(), os.WriteFile(config, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	f.Broker.Restart()
	a.Restart()
	a.AwaitLog(renewed)
	a.AwaitDrained()
}

func TestSlowRenewByDateLeavesOutADeviceThatHasRenewedItself(t *testing.T) {
	f := newSecured(t)
	f.startBroker()
	f.startOwnBridge()
	f.run("enroll", "renews", "off", "--valid-for", "1m")
	end := time.Now().Add(time.Minute + time.Second)
	a := f.startWith("renews", f.carried("devices/renews"))
	a.AwaitLog(renewed)
	a.Await("has outlived its bundle", func(s uplink.Status) bool { return s.Link.Answered && time.Now().After(end) })
	if out := f.run("renew", "--within", "0"); !strings.Contains(out, "off.yaml") || strings.Contains(out, "renews.yaml") {
		t.Errorf("it printed:\n%s", out)
	}
}
