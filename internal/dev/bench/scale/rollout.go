package scale

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/simulate"
)

const (
	rolledService = `
apiVersion: outvane.dev/v1alpha1
kind: EdgeService
metadata:
  name: detector
  annotations: {outvane.dev/selector: device.outvane.dev/kind}
spec:
  config: {model: v1}
  rollout: {soak: 2s}
`
	writeBudget    = 10      // a second: the default of --refresh-budget
	maxObjectBytes = 3 << 19 // the most that etcd takes by default
)

// RunRollout measures a rollout over 10,000 devices, and prints its table.
func RunRollout(t sandbox.T, out io.Writer) {
	printTable(t, out, []part{{"rollout", func(t sandbox.T) []row { return rollout(t, 10_000) }}})
}

func rollout(t sandbox.T, devices int) []row {
	s := startSystem(t, startMosquitto(t), noHistory)
	options := fleetOf(s.Broker, devices)
	options.Interval = 5 * time.Second // each wave waits for two
	fleet := newFleet(t, options)
	background(t, fleet.Run)
	s.awaitWritten(devices)
	background(t, func(ctx context.Context) {
		var programs sync.WaitGroup
		for i := range devices {
			programs.Go(func() { s.serve(ctx, fleet.Device(i)) })
		}
		programs.Wait()
	})
	changes := &changeLog{bySecond: map[int64]int{}, largest: map[string]int{}}
	stopServices, stopReports := changes.follow(s, "edgeservices"), changes.follow(s, "edgereports")
	writes := func() (own, others int) {
		return s.Cluster.Writes(t, "edgeservices", "status") + s.Cluster.Writes(t, "edgereports", ""), s.Cluster.Writes(t, "edgedevices", "status")
	}

	ownBefore, othersBefore := writes()
	start, cores := time.Now(), startCountingCPU(t, s.bridge.Process)
	s.Cluster.Apply(t, rolledService)
	status := s.awaitRollout()
	took, used := time.Since(start), cores()
	own, others := writes()
	own, others = own-ownBefore, others-othersBefore
	stopServices()
	stopReports()

	rate, service, report := float64(own)/took.Seconds(), changes.largest["edgeservices"], changes.largest["edgereports"]
	return []row{{
		fmt.Sprintf("An EdgeService's rollout over %d devices with a sample every 5 s, in the default waves with a soak of 2 s", devices),
		fmt.Sprintf("%s in %.0f s, with %d updated, %d failed and %d offline; the bridge takes %.2f cores, and its peak is %.0f MiB",
			status.Phase, took.Seconds(), status.Updated, status.Failed, status.Offline, used, peakKiB(t, s.bridge.Process)/1024),
		"complete, with all updated", status.Phase == v1alpha1.RolloutComplete && int(status.Updated) == devices,
	}, {
		"Its API writes",
		fmt.Sprintf("%d, or %.1f a second, and %d in the busiest; the EdgeDevices have %.1f a second beside them",
			own, rate, slices.Max(slices.Collect(maps.Values(changes.bySecond))), float64(others)/took.Seconds()),
		fmt.Sprintf("at most %d a second", writeBudget), rate <= writeBudget,
	}, {
		"Its largest objects at any time, as JSON",
		fmt.Sprintf("the EdgeService %.1f KiB, and an EdgeReport %.1f KiB", float64(service)/1024, float64(report)/1024),
		"within etcd's 1.5 MiB", max(service, report) <= maxObjectBytes,
	}}
}

// serve plays a program that reports whenever its device's assignments change.
func (s *system) serve(ctx context.Context, device *simulate.Device) {
	for {
		_, changed := device.Assignments()
		s.report(device)
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

// awaitRollout waits until the service's rollout is complete or has halted.
func (s *system) awaitRollout() *v1alpha1.RolloutStatus {
	services := s.Cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource("edgeservices")).Namespace("default")
	for deadline := time.Now().Add(2 * time.Minute); ; {
		pass(s.T, time.Second)
		stored, err := services.Get(lifetime(s.T), "detector", metav1.GetOptions{})
		check(s.T, err)
		var service v1alpha1.EdgeService
		check(s.T, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &service))
		if r := service.Status.Rollout; r != nil && (r.Phase == v1alpha1.RolloutComplete || r.Phase == v1alpha1.RolloutHalted) {
			return r
		} else if time.Now().After(deadline) {
			s.T.Fatalf("the rollout has not ended: %+v, with the conditions %+v", r, service.Status.Conditions)
		}
	}
}

// changeLog is what a watcher has seen of some resources.
type changeLog struct {
	mu       sync.Mutex
	bySecond map[int64]int
	largest  map[string]int // bytes, by resource
}

// follow notes each change of a resource until stop is called.
func (c *changeLog) follow(s *system, resource string) (stop func()) {
	watcher, err := s.Cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(resource)).Watch(lifetime(s.T), metav1.ListOptions{ResourceVersion: "0"})
	check(s.T, err)
	return background(s.T, func(ctx context.Context) {
		context.AfterFunc(ctx, watcher.Stop)
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(*unstructured.Unstructured); ok {
				text, err := object.MarshalJSON()
				check(s.T, err)
				c.mu.Lock()
				c.bySecond[time.Now().Unix()]++
				c.largest[resource] = max(c.largest[resource], len(text))
				c.mu.Unlock()
			}
		}
		if ctx.Err() == nil {
			s.T.Fatalf("the watch of %s ended early, so the largest may have been missed", resource)
		}
	})
}
