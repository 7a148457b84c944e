// Package stack runs Outvane's own programs on the sandbox's servers, as one fleet.
package stack

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
)

// Stack is one fleet, with a broker of its own. Fleets can share a cluster if their devices' names differ.
type Stack struct {
	T       sandbox.T
	Fleet   string
	Broker  *sandbox.Broker
	Cluster *cluster.Cluster // nil runs the bridge without Kubernetes
	// Kubeconfig is the bridge's. Empty means the administrator's.
	Kubeconfig string
}

// Bridge is a running outvane-bridge.
type Bridge struct {
	*sandbox.Process
	URL string // of /metrics, /healthz and /readyz
	// ConsoleURL has the query API of the built-in store, which is in DataDir.
	ConsoleURL, DataDir string
}

// LaunchBridge starts a bridge, and waits only until it serves HTTP. Args override the defaults.
func (s *Stack) LaunchBridge(args ...string) *Bridge {
	s.T.Helper()
	addr, consoleAddr, dataDir := sandbox.FreeAddr(s.T), sandbox.FreeAddr(s.T), s.T.TempDir()
	defaults := []string{"--broker", s.Broker.URL, "--fleet", s.Fleet, "--metrics-listen", addr, "--log-format", "text"}
	defaults = append(defaults, "--data-dir", dataDir, "--console-listen", consoleAddr)
	if s.Cluster == nil {
		defaults = append(defaults, "--kubernetes=false")
	} else {
		defaults = append(defaults, "--kubeconfig", cmp.Or(s.Kubeconfig, s.Cluster.Kubeconfig), "--lease-duration", "4s")
	}
	b := &Bridge{URL: "http://" + addr, ConsoleURL: "http://" + consoleAddr, DataDir: dataDir}
	b.Process = sandbox.Command{
		Path: sandbox.Build(s.T, "outvane-bridge"), Args: append(defaults, args...), Ready: sandbox.Healthy(b.URL + "/healthz"),
	}.Start(s.T)
	return b
}

// StartBridge is [Stack.LaunchBridge], and then waits until the bridge leads or stands by.
func (s *Stack) StartBridge(args ...string) *Bridge {
	s.T.Helper()
	b := s.LaunchBridge(args...)
	sandbox.Eventually(s.T, "the bridge is ready", sandbox.Healthy(b.URL+"/readyz"))
	return b
}

// Query evaluates PromQL on the built-in store, as [sandbox.Prometheus.Query] does.
func (b *Bridge) Query(promql string) ([]sandbox.Series, error) {
	return (&sandbox.Prometheus{URL: b.ConsoleURL}).Query(promql)
}

// Metric adds up the bridge's series of one name whose labels contain every given text, such as `reason="too_fast"`.
func (b *Bridge) Metric(name string, labels ...string) (sum float64, err error) {
	page, err := sandbox.Get(b.URL + "/metrics")
	for line := range strings.Lines(page) {
		matches := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		for _, label := range labels {
			matches = matches && strings.Contains(line, label)
		}
		if matches {
			value, parseErr := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			sum, err = sum+value, cmp.Or(err, parseErr)
		}
	}
	return sum, err
}

// Device reads an EdgeDevice.
func (s *Stack) Device(name string) (*v1alpha1.EdgeDevice, error) {
	return get[v1alpha1.EdgeDevice](s, "edgedevices", name)
}

// Group reads an EdgeGroup.
func (s *Stack) Group(name string) (*v1alpha1.EdgeGroup, error) {
	return get[v1alpha1.EdgeGroup](s, "edgegroups", name)
}

func get[T any](s *Stack, resource, name string) (*T, error) {
	object, err := s.Cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(resource)).Get(context.Background(), name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
}

// AwaitDevice waits until check accepts the named EdgeDevice, and returns it.
func (s *Stack) AwaitDevice(name, what string, check func(*v1alpha1.EdgeDevice) bool) (device *v1alpha1.EdgeDevice) {
	s.T.Helper()
	sandbox.Eventually(s.T, name+" "+what, func() (err error) {
		if device, err = s.Device(name); err == nil && !check(device) {
			err = fmt.Errorf("its status is %+v", device.Status)
		}
		return err
	})
	return device
}

// AwaitReason waits until the named EdgeDevice's Ready condition has a reason, such as EdgeReady or LinkLost.
func (s *Stack) AwaitReason(name, reason string) *v1alpha1.EdgeDevice {
	s.T.Helper()
	return s.AwaitDevice(name, "has the reason "+reason, func(d *v1alpha1.EdgeDevice) bool {
		return len(d.Status.Conditions) > 0 && d.Status.Conditions[0].Reason == reason
	})
}

// AwaitGroup waits until check accepts the named EdgeGroup's status, and returns it.
func (s *Stack) AwaitGroup(name, what string, check func(*v1alpha1.EdgeGroupStatus) bool) (status *v1alpha1.EdgeGroupStatus) {
	s.T.Helper()
	sandbox.Eventually(s.T, name+" "+what, func() error {
		group, err := s.Group(name)
		if err != nil {
			return err
		}
		if status = group.Status; status == nil || !check(status) {
			return fmt.Errorf("its status is %+v", status)
		}
		return nil
	})
	return status
}
