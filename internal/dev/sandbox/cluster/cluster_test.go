package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
)

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	sandbox.Main(m, func(t sandbox.T) {
		shared = cluster.Start(t, cluster.Options{ControllerManager: true, Scheduler: true})
	})
}

func TestWritesCountsOnlyWritesToThatResource(t *testing.T) {
	objects, statuses := shared.Writes(t, "edgedevices", ""), shared.Writes(t, "edgedevices", "status")
	shared.Apply(t, "{apiVersion: outvane.dev/v1alpha1, kind: EdgeDevice, metadata: {name: counted}}")
	shared.Kubectl(t, "patch", "edev/counted", "--subresource=status", "--type=merge", "-p", `{"status":{"board":"a"}}`)
	shared.Kubectl(t, "get", "edev/counted", "--subresource=status")
	shared.Kubectl(t, "delete", "edev/counted")
	sandbox.Eventually(t, "the counts", func() error {
		got := [2]int{shared.Writes(t, "edgedevices", "") - objects, shared.Writes(t, "edgedevices", "status") - statuses}
		if want := [2]int{2, 1}; got != want {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

func TestAServiceAccountMayDoOnlyWhatIsGranted(t *testing.T) {
	as := "--kubeconfig=" + shared.KubeconfigFor(t, "system:serviceaccount:default:reader")
	if _, err := shared.TryKubectl(t, as, "get", "edgegroups"); err == nil || !strings.Contains(err.Error(), "Forbidden") {
		t.Fatalf("before the grant: %v", err)
	}
	shared.Kubectl(t, "create", "clusterrole", "reader", "--verb=list", "--resource=edgegroups")
	shared.Kubectl(t, "create", "clusterrolebinding", "reader", "--clusterrole=reader", "--serviceaccount=default:reader")
	t.Cleanup(func() { shared.Kubectl(t, "delete", "clusterrole,clusterrolebinding", "reader") })
	sandbox.Eventually(t, "the grant", func() error {
		_, err := shared.TryKubectl(t, as, "get", "edgegroups")
		return err
	})
}

func TestControllersAndSchedulerAct(t *testing.T) {
	shared.Kubectl(t, "create", "deployment", "web", "--image=none")
	t.Cleanup(func() { shared.Kubectl(t, "delete", "deployment", "web") })
	sandbox.Eventually(t, "a pod that fits no node", func() error {
		reason := shared.Kubectl(t, "get", "pods", "-o", "jsonpath={.items[*].status.conditions[*].reason}")
		if reason != "Unschedulable" {
			return fmt.Errorf("the reason is %q", reason)
		}
		return nil
	})
}

func TestARestartKeepsObjects(t *testing.T) {
	shared.Apply(t, "{apiVersion: outvane.dev/v1alpha1, kind: EdgeGroup, metadata: {name: kept}}")
	if err := shared.APIServer.Stop(); err != nil {
		t.Errorf("stopping: %v", err)
	}
	shared.APIServer.Restart()
	groups := schema.GroupVersionResource{Group: "outvane.dev", Version: "v1alpha1", Resource: "edgegroups"}
	if _, err := shared.Dynamic.Resource(groups).Get(t.Context(), "kept", metav1.GetOptions{}); err != nil {
		t.Fatal(err)
	}
}
