package configs_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// mountSecret shows a folder's files in dir as a kubelet does: through one link, which it swaps.
func mountSecret(t *testing.T, folder, dir string) {
	t.Helper()
	version := t.TempDir()
	check(t, os.CopyFS(version, os.DirFS(folder)))
	// Started as root, unlike in its pod, mosquitto would change user.
	conf := filepath.Join(version, "mosquitto.conf")
	check(t, os.WriteFile(conf, []byte("user root\n"+readText(t, conf)), 0o600))
	check(t, os.Symlink(version, filepath.Join(dir, "..next")))
	check(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	files, err := os.ReadDir(version)
	check(t, err)
	for _, file := range files {
		if err := os.Symlink(filepath.Join("..data", file.Name()), filepath.Join(dir, file.Name())); !os.IsExist(err) {
			check(t, err)
		}
	}
}

func TestTheChartsBrokerServesItsBridgeAndDropsARetiredDevice(t *testing.T) {
	t.Parallel()
	folder, mounted := t.TempDir(), t.TempDir()
	_, err := pki.Init(folder, pki.InitOptions{Fleet: "default", Hosts: []string{sandbox.FreeAddr(t)}})
	check(t, err)
	authority, err := pki.Open(folder, "default")
	check(t, err)
	defer authority.Close()
	_, err = authority.Enroll(bundle.Device, []pki.Request{{Name: "kept"}, {Name: "retired"}}, 0)
	check(t, err)
	login := func(name string) mqtt.Broker { return mqtt.Broker{Bundle: authority.PathOf(name)} }

	m := render(t, "--set", "broker.url=,broker.bundleSecret=bridge,mosquitto.enabled=true,mosquitto.secret=broker")
	command := typed[appsv1.Deployment](t, m, "Deployment/outvane-broker").Spec.Template.Spec.Containers[0].Command
	if script := strings.Join(command, " "); strings.Contains(script, "$$") {
		t.Errorf("Kubernetes would halve the $$ in %s", script)
	}
	mountSecret(t, authority.BrokerDir(), mounted)
	path := "PATH=" + filepath.Dir(sandbox.Tool(t, "mosquitto")) + ":" + os.Getenv("PATH")
	broker := sandbox.Command{Path: command[0], Args: command[1:], Dir: mounted, Env: []string{path}}.Start(t)

	bridge := bridgeCommand(t, m, secrets{"bridge": {"bundle.yaml": readText(t, authority.PathOf(authority.NameOf(bundle.Bridge)))}})
	addr := sandbox.FreeAddr(t)
	bridge.Args = append(bridge.Args, "--kubernetes=false", "--metrics-listen", addr)
	bridge.Ready = sandbox.Healthy("http://" + addr + "/readyz")
	bridge.Start(t)

	s := &stack.Stack{T: t, Fleet: "default"}
	operator := s.TapAs(login(authority.NameOf(bundle.Operator)), s.Topic("+", topics.KindEvent))
	kept, retired := s.TapAs(login("kept")), s.TapAs(login("retired"))
	expectHeard := func(fromKept, fromRetired int) {
		t.Helper()
		retired.Publish(s.Topic("retired", topics.KindEvent), []byte("{}"))
		kept.Publish(s.Topic("kept", topics.KindEvent), []byte("{}"))
		sandbox.Eventually(t, "the kept device is heard", func() error {
			if len(operator.Payloads("kept", topics.KindEvent)) < fromKept {
				return errors.New("it is not")
			}
			return nil
		})
		if got := len(operator.Payloads("retired", topics.KindEvent)); got != fromRetired {
			t.Errorf("the retired device was heard %d times, want %d", got, fromRetired)
		}
	}
	expectHeard(1, 1)

	endpoint, err := login("retired").Resolve()
	check(t, err)
	check(t, authority.Revoke([]string{"retired"}))
	mountSecret(t, authority.BrokerDir(), mounted)
	sandbox.Eventually(t, "the broker refuses the retired certificate", func() error {
		if err := endpoint.ProbeTLS(t.Context()); !mqtt.Revoked(err) {
			return errors.Join(errors.New("it does not"), err)
		}
		return nil
	})
	expectHeard(2, 1)

	broker.Signal(syscall.SIGTERM)
	check(t, broker.Wait())
}
