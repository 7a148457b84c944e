//go:build slow

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// storeFirstReleaseDevice stores the EdgeDevice that was recorded from the first release, under another name and labels.
func storeFirstReleaseDevice(t *testing.T, s *stack.Stack, name string, labels map[string]string) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(filepath.Join(sandbox.Root(t), "internal/dev/promises/testdata/releases/v0.1/resources.json"))
	must(err)
	var recorded unstructured.UnstructuredList
	must(recorded.UnmarshalJSON(text))
	old, client := &recorded.Items[0], s.Cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource("edgedevices"))
	old.SetName(name)
	old.SetLabels(labels)
	old.SetResourceVersion("")
	stored, err := client.Create(t.Context(), old, metav1.CreateOptions{})
	must(err)
	stored.Object["status"] = old.Object["status"]
	_, err = client.UpdateStatus(t.Context(), stored, metav1.UpdateOptions{})
	must(err)
}

func TestSlowABridgeFindsItsOwnDevicesAmongThoseOfAnotherFleet(t *testing.T) {
	s := newStack(t)
	silent, unlabelled, taken := named(s, "silent"), named(s, "unlabelled"), named(s, "taken")
	storeFirstReleaseDevice(t, s, silent, map[string]string{v1alpha1.FleetLabel: s.Fleet})
	storeFirstReleaseDevice(t, s, unlabelled, map[string]string{"site": "lyon"})
	storeFirstReleaseDevice(t, s, taken, map[string]string{v1alpha1.FleetLabel: s.Fleet + "b", v1alpha1.MaintenanceLabel: "true", "site": "oslo"})
	before, err := s.Device(taken)
	if err != nil {
		t.Fatal(err)
	}
	bridge, group := s.StartBridge(), applyGroup(s, "all", "{}")
	awaitMembers := func(want int32) {
		t.Helper()
		s.AwaitGroup(group, "has the fleet's devices", func(g *v1alpha1.EdgeGroupStatus) bool { return g.Devices == want })
	}
	awaitMembers(1)

	s.StartAgent(unlabelled)
	s.AwaitDevice(unlabelled, "joins the fleet", func(d *v1alpha1.EdgeDevice) bool {
		return d.Labels[v1alpha1.FleetLabel] == s.Fleet && d.Labels["site"] == "lyon"
	})
	s.StartAgent(taken, "--internal-ip", "192.0.2.99")
	awaitEvent(s, taken, "NameTaken")
	awaitMembers(2)
	if after, err := s.Device(taken); err != nil || after.ResourceVersion != before.ResourceVersion {
		t.Errorf("the other fleet's object was written: %+v (%v)", after, err)
	}
	if silenced, _ := bridge.Metric("outvane_device_maintenance"); silenced != 0 {
		t.Error("the other fleet's label silences this fleet's device")
	}

	// An object that moves here is seen whole, and one that moves away stops counting.
	s.Cluster.Kubectl(t, "label", "--overwrite", "edgedevice", taken, v1alpha1.FleetLabel+"="+s.Fleet)
	s.AwaitDevice(taken, "is this fleet's device", func(d *v1alpha1.EdgeDevice) bool {
		return d.Status.Addresses[0].Address == "192.0.2.99" && d.Labels["site"] == "oslo"
	})
	awaitMembers(3)
	s.Cluster.Kubectl(t, "label", "--overwrite", "edgedevice", silent, v1alpha1.FleetLabel+"="+s.Fleet+"b")
	awaitMembers(2)
}
