// Package e2e tests the whole system: the real programs, on real mosquitto,
// etcd, kube-apiserver and Prometheus.
package e2e

import (
	"flag"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// shared has no controller manager. A test that needs one, or that harms its cluster, starts its own.
var shared *cluster.Cluster

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	sandbox.Main(m, func(t sandbox.T) {
		sandbox.Build(t, "outvane-agent")
		sandbox.Build(t, "outvane-bridge")
		shared = cluster.Start(t, cluster.Options{})
		chartAccount = renderChartAccount(t)
	})
}

var fleets atomic.Int32

// newStack makes the test parallel, and gives it a fleet and a broker of its
// own on the shared cluster. Start its devices' and objects' names with the
// fleet's, as [named] does.
func newStack(t *testing.T) *stack.Stack {
	t.Helper()
	return newStackWith(t, shared, sandbox.BrokerOptions{})
}

// newStackWith is newStack on any cluster, or on none. Its bridges have the
// rights of the Helm chart's service account. A test that starts a cluster
// later hands it to [joinCluster].
func newStackWith(t *testing.T, c *cluster.Cluster, broker sandbox.BrokerOptions) *stack.Stack {
	t.Helper()
	t.Parallel()
	s := &stack.Stack{T: t, Fleet: fmt.Sprint("f", fleets.Add(1)), Broker: sandbox.StartBroker(t, broker)}
	if c != nil {
		joinCluster(s, c)
	}
	return s
}

// named returns a name that no other test uses.
func named(s *stack.Stack, name string) string { return s.Fleet + "-" + name }
