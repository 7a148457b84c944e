package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

func TestAViewerReadsNoSpecOnceInitHasRun(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "--viewer", "v")
	earlier := fmt.Sprintf("user viewer_v\ntopic read outvane/v1/%s/#\n", f.Fleet)
	if err := os.WriteFile(filepath.Join(f.work, "outvane-pki", "broker", f.Fleet+".acl"), []byte(earlier), 0o600); err != nil {
		t.Fatal(err)
	}
	f.fails([]string{"doctor"}, `^BROKEN +folder .*\.acl is missing, damaged or out of date`)
	f.run("init")
	f.startBroker()
	viewer := f.login(f.bundle("viewers/v"))
	f.login(f.bundle("bridge")).publish("secret", f.Topic("a", topics.KindAssignment), f.Topic("a", topics.KindAck))
	hearsExactly(t, "a viewer", viewer, sentBy("secret", f.Topic("a", topics.KindAck)))
}

func TestAViewerCanUseTheTool(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "a")
	f.run("enroll", "--viewer", "v")
	f.startBroker()
	f.StartBridge("--bundle", f.bundle("bridge"))
	f.StartAgent("a", "--bundle", f.bundle("devices/a")).AwaitDrained()
	as := func(args ...string) sandbox.Command {
		return f.tool(append(args, "--bundle", f.bundle("viewers/v"))...)
	}
	awaitPrinted(t, as("top", "--once"), "^a +Ready")
	awaitPrinted(t, as("describe", "a"), "Ready")
	awaitPrinted(t, as("doctor", "a"), "^ok +ack +the bridge acks a")
	as("watch", "--type", "ack").Start(t).AwaitLog(" ack ")
}

func TestABrokerThatLostItsACLIsFoundOut(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "a")
	f.run("enroll", "--viewer", "v")
	f.startBroker()
	way := sandbox.StartProxy(t, f.Broker.Addr)
	bridge := f.StartBridge("--bundle", f.bundle("bridge"), "--broker", f.Broker.URLVia(way))
	awaitEnforced := func(want string) {
		t.Helper()
		way.Cut() // sooner than the next minute
		way.Restore()
		sandbox.Eventually(t, "the metric is "+want, func() error {
			page, err := sandbox.Get(bridge.URL + "/metrics")
			if !strings.Contains(page, fmt.Sprintf("\noutvane_bridge_broker_acl_enforced{fleet=%q} %s\n", f.Fleet, want)) {
				return errors.Join(errors.New("it is not"), err)
			}
			return nil
		})
	}
	awaitPrinted(t, f.tool("doctor"), "^ok +ACL")

	acl := filepath.Join(f.work, "outvane-pki", "broker", f.Fleet+".acl")
	hide := fmt.Sprintf("mv %s hidden.acl && %s", acl, f.reloadCommand())
	f.fails([]string{"retire", "a", "--reload", hide}, "not finished, since .* enforces no ACL")
	if err := os.Rename(filepath.Join(f.work, "hidden.acl"), acl); err != nil {
		t.Fatal(err)
	}
	f.fails([]string{"doctor"}, "^ok +folder", "^ok +revocation", "^BROKEN +ACL .* enforces no ACL")
	f.fails([]string{"doctor", "--bundle", f.bundle("viewers/v")}, "^BROKEN +ACL .* enforces no ACL")
	awaitEnforced("0")
	bridge.AwaitLog("enforces no ACL")

	f.reload()
	awaitEnforced("1")
	bridge.AwaitLog("enforces its ACL again")
	awaitPrinted(t, f.tool("retire", "a"), "^The broker enforces its ACL")
	awaitPrinted(t, f.tool("doctor", "--bundle", f.bundle("viewers/v")), "^ok +ACL .*a forbidden message is refused", "^ok +bridge")
	if refused, err := bridge.Metric("outvane_bridge_refusals_total"); refused != 0 || err != nil {
		t.Errorf("the checks made the bridge refuse %v messages: %v", refused, err)
	}
}

func TestARestoredFolderLetsNoRetiredDeviceBackIn(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "a", "b")
	stolen, own, backup := f.carried("devices/a"), filepath.Join(f.work, "outvane-pki", f.Fleet), t.TempDir()
	if err := os.CopyFS(backup, os.DirFS(own)); err != nil {
		t.Fatal(err)
	}
	f.startBroker()
	f.run("retire", "a", "--reload", f.reloadCommand())
	if err := errors.Join(os.RemoveAll(own), os.CopyFS(own, os.DirFS(backup))); err != nil {
		t.Fatal(err)
	}

	out := f.run("init")
	f.reload()
	if _, err := tryLogin(t, mqtt.Broker{Bundle: stolen}, "a"); err == nil {
		t.Error("the retired device got in")
	}
	if err := showsAll(out, "^Still retired.*: a\\.$"); err != nil {
		t.Error(err)
	}
	f.login(f.bundle("devices/b"))
}

func TestTheBrokersScriptRaisesTheFileLimitAndLoadsNoMissingACL(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "--viewer", "v")
	dir := filepath.Join(f.work, "outvane-pki", "broker")
	conf, acl := filepath.Join(dir, "mosquitto.conf"), filepath.Join(dir, f.Fleet+".acl")
	text, err := os.ReadFile(conf)
	if err = errors.Join(err, os.WriteFile(conf, append([]byte("user root\n"), text...), 0o600)); err != nil {
		t.Fatal(err)
	}
	f.Broker.Process = sandbox.Command{
		Path: "sh", Args: []string{"-c", `ulimit -Sn 256 && . "$0"`, filepath.Join(sandbox.Root(t), "configs/helm/outvane/mosquitto.sh")},
		Dir: dir, Env: []string{"PATH=" + filepath.Dir(sandbox.Tool(t, "mosquitto")) + ":" + os.Getenv("PATH")},
	}.Start(t)
	f.Broker.AwaitLog(" running")

	limits, limitsErr := os.ReadFile(fmt.Sprintf("/proc/%d/limits", f.Broker.Pid()))
	environ, environErr := os.ReadFile(fmt.Sprintf("/proc/%d/environ", f.Broker.Pid()))
	_, files, _ := strings.Cut(string(limits), "Max open files")
	var soft, hard int
	if _, err := fmt.Sscan(files, &soft, &hard); err != nil || soft != min(hard, 65536) {
		t.Errorf("mosquitto may open %d files of %d: %v", soft, hard, errors.Join(err, limitsErr))
	}
	if !strings.Contains(string(environ), "MOSQUITTO_UNSAFE_ALLOW_SYMLINKS=") {
		t.Errorf("mosquitto 2.1 would refuse the links of a Secret volume: %v", environErr)
	}

	if err := os.Remove(acl); err != nil {
		t.Fatal(err)
	}
	f.Broker.AwaitLog(f.Fleet + ".acl: No such file")
	if strings.Contains(f.Broker.Log(), "Reloading config") {
		t.Error("it was reloaded with no ACL to read")
	}
	f.run("init")
	f.run("enroll", "--viewer", "w")
	f.Broker.AwaitLog("Reloading config")
}
