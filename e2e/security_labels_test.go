package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/topics"
)

// labelsOf returns the labels under the devices' prefix, as in map[site:lyon].
func labelsOf(d *v1alpha1.EdgeDevice) string {
	own := map[string]string{}
	for label, value := range d.Labels {
		if key, ok := strings.CutPrefix(label, v1alpha1.DeviceLabelPrefix); ok {
			own[key] = value
		}
	}
	return fmt.Sprint(own)
}

func awaitLabels(s *stack.Stack, name, want string) {
	s.T.Helper()
	sandbox.Eventually(s.T, name+" has the labels "+want, func() error {
		d, err := s.Device(name)
		if err == nil && labelsOf(d) != want {
			err = fmt.Errorf("it has %s", labelsOf(d))
		}
		return err
	})
}

// awaitLabelEvent returns the message of an Event about a device.
func awaitLabelEvent(t *testing.T, name, reason, part string) (message string) {
	t.Helper()
	sandbox.Eventually(t, "the Event "+reason+" with "+part, func() error {
		list, err := shared.Dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "events"}).Namespace("default").
			List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name + ",reason=" + reason})
		if err != nil {
			return err
		}
		for _, event := range list.Items {
			if message, _ = event.Object["message"].(string); strings.Contains(message, part) {
				return nil
			}
		}
		return fmt.Errorf("%d have that reason, the last %q", len(list.Items), message)
	})
	return message
}

// tell publishes a state as an agent of any make could, and waits until the bridge has acted on it.
// Without a bundle to take a certificate from, it is what the first release's agent says.
func (f *secured) tell(login *mqttLogin, name, certificateOf string, labels map[string]string) string {
	f.t.Helper()
	version := fmt.Sprint("v", fleets.Add(1))
	state := map[string]any{"agentVersion": version, "heartbeatSeconds": 3600, "labels": labels}
	if certificateOf != "" {
		b, err := bundle.Read(certificateOf)
		if err != nil {
			f.t.Fatal(err)
		}
		block, _ := pem.Decode([]byte(b.Certificate))
		state["certificate"] = block.Bytes
	}
	payload, err := json.Marshal(state)
	if err != nil {
		f.t.Fatal(err)
	}
	var d *v1alpha1.EdgeDevice
	sandbox.Eventually(f.t, "the bridge hears "+name, func() (err error) {
		login.publish(string(payload), f.Topic(name, topics.KindState))
		if d, err = f.Device(name); err == nil && d.Status.AgentVersion != version {
			err = fmt.Errorf("it shows the state %q", d.Status.AgentVersion)
		}
		return err
	})
	return labelsOf(d)
}

func TestLabelsFromEnrolmentWin(t *testing.T) {
	f := newSecured(t)
	f.Cluster = shared
	shop := named(f.Stack, "shop")
	f.run("enroll", shop, "--labels", "site=shop,tier=1")
	f.startBroker()
	f.StartBridge("--bundle", f.bundle("bridge"))

	// Before first contact, one label is deleted from the bundle and another is edited.
	edited, err := bundle.Read(f.bundle("devices/" + shop))
	if err != nil {
		t.Fatal(err)
	}
	edited.Labels = map[string]string{"tier": "0"}
	text, err := edited.Encode()
	if err != nil {
		t.Fatal(err)
	}
	onDevice := sandbox.WriteFile(t, "bundle.yaml", string(text))
	agent := f.StartAgent(shop, "--bundle", onDevice, "--labels", "site=vault,rack=3")
	if got := labelsOf(f.AwaitReason(shop, "EdgeReady")); got != "map[rack:3 site:shop tier:1]" {
		t.Fatalf("at first contact it has %s", got)
	}
	awaitLabelEvent(t, shop, "LabelsOverruled", "site=vault tier=0")

	// A renewal changes what it names, with no restart, and undoes no edit of the operator's.
	shared.Kubectl(t, "label", "--overwrite", "edgedevice", shop, v1alpha1.DeviceLabelPrefix+"tier=2")
	f.run("renew", shop, "--labels", "site=depot")
	if err := os.Rename(f.carried("devices/"+shop), onDevice); err != nil {
		t.Fatal(err)
	}
	awaitLabels(f.Stack, shop, "map[rack:3 site:depot tier:2]")

	shared.Kubectl(t, "delete", "edgedevice", shop)
	awaitLabels(f.Stack, shop, "map[rack:3 site:depot tier:1]")
	agent.AwaitDrained()
}

func TestOnlyADevicesOwnNewestCertificateProvesItsLabels(t *testing.T) {
	f := newSecured(t)
	f.Cluster = shared
	moved, vault, hider := named(f.Stack, "moved"), named(f.Stack, "vault"), named(f.Stack, "hider")
	f.run("enroll", moved, vault, "--labels", "site=vault")
	f.run("enroll", hider, "--labels", "site=shop")
	older := f.carried("devices/" + moved)
	f.run("renew", moved, "--labels", "site=shop")
	f.run("renew", moved)
	f.run("init", "--dir", "elsewhere", "--host", "localhost", "--fleet", f.Fleet)
	f.run("enroll", "--dir", "elsewhere", hider, "--labels", "site=vault")
	f.startBroker()
	bridge := f.StartBridge("--bundle", f.bundle("bridge"))
	wanted := map[string]string{"site": "vault"}

	login := f.login(f.bundle("devices/" + hider))
	for what, shown := range map[string]string{
		"none": "", "another device's": f.bundle("devices/" + vault),
		"another authority's": filepath.Join(f.work, "elsewhere", f.Fleet, "devices", hider+".yaml"),
	} {
		if got := f.tell(login, hider, shown, wanted); got != "map[]" {
			t.Errorf("showing %s, it has %s", what, got)
		}
		if what == "another device's" {
			awaitLabelEvent(t, hider, "LabelsUnproven", what)
		}
	}
	if got := f.tell(login, hider, f.bundle("devices/"+hider), wanted); got != "map[site:shop]" {
		t.Errorf("showing its own, it has %s", got)
	}

	login = f.login(older)
	expect := func(when, shown, want string) {
		t.Helper()
		if got := f.tell(login, moved, shown, wanted); got != want {
			t.Errorf("%s, it has %s", when, got)
		}
	}
	expect("at first", older, "map[site:vault]")
	expect("after two renewals", f.bundle("devices/"+moved), "map[site:shop]")
	expect("showing the older certificate", older, "map[site:shop]")
	shared.Kubectl(t, "delete", "edgedevice", moved)
	expect("with its EdgeDevice deleted", older, "map[]")
	expect("showing the newest again", f.bundle("devices/"+moved), "map[site:shop]")
	if err := bridge.Stop(); err != nil {
		t.Fatal(err)
	}
	f.StartBridge("--bundle", f.bundle("bridge"))
	expect("with a new bridge", older, "map[site:shop]")
}

func TestALaterChangeOfLabelsWaitsForTheOperator(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	name := named(s, "a")
	agent := s.StartAgent(name, "--labels", "site=shop,rack=3")
	awaitLabels(s, name, "map[rack:3 site:shop]")
	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	s.StartAgent(name, "--labels", "site=vault,floor=2")
	message := awaitLabelEvent(t, name, "LabelChangeRequested", "site=vault")
	if got := labelsOf(s.AwaitReason(name, "EdgeReady")); got != "map[rack:3 site:shop]" {
		t.Fatalf("before it is accepted, it has %s", got)
	}
	_, command, _ := strings.Cut(message, "kubectl ")
	shared.Kubectl(t, strings.Fields(command)...)
	d := s.AwaitDevice(name, "asks for nothing", func(d *v1alpha1.EdgeDevice) bool { return d.Annotations["outvane.dev/requested-labels"] == "" })
	if got := labelsOf(d); got != "map[floor:2 site:vault]" {
		t.Errorf("after %q, it has %s", command, got)
	}
}

func TestDevicesEnrolledBeforeLabelsWereSignedKeepThem(t *testing.T) {
	f := newSecured(t)
	f.Cluster = shared
	known, unseen, later := named(f.Stack, "known"), named(f.Stack, "unseen"), named(f.Stack, "later")
	f.run("enroll", known, unseen, "--labels", "site=lyon")
	// The first release's ledger has neither field, and its EdgeDevices have no annotation.
	ledger := filepath.Join(f.work, "outvane-pki", f.Fleet, "ledger.json")
	text, err := os.ReadFile(ledger)
	if err == nil {
		err = os.WriteFile(ledger, regexp.MustCompile(`"(revision|alwaysSigned)": \w+,`).ReplaceAll(text, nil), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	shared.Apply(t, fmt.Sprintf(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeDevice, metadata: {name: %s, labels: {outvane.dev/fleet: %s, device.outvane.dev/site: lyon}}}`, known, f.Fleet))
	shared.Kubectl(t, "patch", "edgedevice", known, "--subresource=status", "--type=merge", "-p", `{"status": {"heartbeatPeriod": "10s"}}`)
	f.run("init")
	f.run("enroll", later, "--labels", "site=lyon")
	f.startBroker()
	f.StartBridge("--bundle", f.bundle("bridge"))

	for _, c := range []struct {
		name    string
		claimed map[string]string
		want    string
	}{
		{known, map[string]string{"site": "vault", "tier": "0"}, "map[site:lyon]"},
		{unseen, map[string]string{"site": "vault"}, "map[site:lyon]"},
		{later, map[string]string{"site": "vault"}, "map[]"},
	} {
		if got := f.tell(f.login(f.bundle("devices/"+c.name)), c.name, "", c.claimed); got != c.want {
			t.Errorf("%s has %s, want %s", c.name, got, c.want)
		}
	}
}
