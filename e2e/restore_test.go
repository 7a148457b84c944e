package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// One restore serves a fleet for each way in which a bridge can meet it.
func TestABridgeHealsAfterEtcdIsRestored(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	path := sandbox.StartProxy(t, c.Addr)
	type fleet struct {
		*stack.Stack
		args []string
		// late means that the bridge reaches the cluster only when its revision has passed the one that the bridge knew.
		late   bool
		bridge *stack.Bridge
		agent  *stack.Agent
		later  assignedObject
	}
	alone := []string{"--leader-elect=false"}
	// The backup's Lease names an earlier bridge, whose ten minutes nobody should wait out.
	all := []*fleet{{args: alone}, {args: alone, late: true}, {args: []string{"--lease-duration", "10m"}, late: true}}
	for _, f := range all {
		f.Stack = &stack.Stack{T: t, Fleet: fmt.Sprint("f", fleets.Add(1)), Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{})}
		joinCluster(f.Stack, c)
		if f.late {
			kubeconfig, err := os.ReadFile(f.Kubeconfig)
			if err != nil {
				t.Fatal(err)
			}
			f.Kubeconfig = sandbox.WriteFile(t, "kubeconfig", strings.ReplaceAll(string(kubeconfig), c.Addr, path.Addr))
		}
		f.bridge, f.agent = f.StartBridge(f.args...), f.StartAgent(named(f.Stack, "a"))
		f.AwaitReason(f.agent.Name, "EdgeReady")
	}
	backup := c.Backup(t)

	elected := all[2]
	if err := elected.bridge.Stop(); err != nil {
		t.Fatal(err)
	}
	elected.bridge = elected.StartBridge()
	hasCameras := func(n int64) func(*v1alpha1.EdgeDevice) bool {
		return func(d *v1alpha1.EdgeDevice) bool { return new(d.Status.Capacity["example.com/camera"]).Value() == n }
	}
	for _, f := range all {
		f.later = assignObject(t, f.Stack, "later", edgeServiceYAML, f.agent)
		f.later.reaches(`{}`, f.agent)
	}
	advanceRevision(t, c, advanceRevision(t, c, 0)+200)
	for _, f := range all {
		f.agent.Do("PUT", "/v1/resources/example.com/camera", `{"quantity": 1}`)
		f.AwaitDevice(f.agent.Name, "has its camera", hasCameras(1))
	}

	path.Cut()
	known := advanceRevision(t, c, 0)
	c.Restore(t, backup)
	for _, f := range all {
		if f.late {
			advanceRevision(t, c, known+10)
			path.Restore()
		}
		f.bridge.AwaitLog("restored from a backup")
		f.AwaitDevice(f.agent.Name, "has its camera again", hasCameras(1))
		assignObject(t, f.Stack, "new", edgeServiceYAML, f.agent).reaches(`{}`, f.agent)
		f.later.reaches(`{}`, f.agent) // the backup lacks it, but nobody deleted it
	}
}

// advanceRevision writes until the cluster's revision is at least the one given, and returns it.
func advanceRevision(t *testing.T, c *cluster.Cluster, least int) (revision int) {
	t.Helper()
	for revision == 0 || revision < least {
		made, err := createManifest(c, "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: filler-, namespace: "+metav1.NamespaceDefault+"}}")
		if err == nil {
			revision, err = strconv.Atoi(made.GetResourceVersion())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return revision
}
