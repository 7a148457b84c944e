package scale

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

const groupAndService = `
apiVersion: outvane.dev/v1alpha1
kind: EdgeGroup
metadata: {name: all}
spec: {selector: {}}
---
apiVersion: outvane.dev/v1alpha1
kind: EdgeService
metadata:
  name: detector
  annotations: {outvane.dev/selector: device.outvane.dev/kind}
`

// startSumming puts every device in one group and one service, and waits until both count them all.
func (s *system) startSumming(fleet *simulate.Fleet, devices int) {
	s.Cluster.Apply(s.T, groupAndService)
	background(s.T, func(ctx context.Context) {
		for i, tick := 0, time.Tick(interval/100); ctx.Err() == nil; <-tick {
			for range devices / 100 {
				s.report(fleet.Device(i % devices))
				i++
			}
		}
	})
	s.awaitSums(devices)
}

func (s *system) awaitSums(devices int) {
	s.AwaitGroup("all", "counts every device", func(g *v1alpha1.EdgeGroupStatus) bool { return int(g.Ready) == devices })
	services := s.Cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource("edgeservices")).Namespace("default")
	sandbox.Eventually(s.T, "the service counts every device", func() error {
		service, err := services.Get(lifetime(s.T), "detector", metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ready, _, _ := unstructured.NestedInt64(service.Object, "status", "ready"); int(ready) != devices {
			return fmt.Errorf("%d are ready", ready)
		}
		return nil
	})
}

// report plays a program that serves whatever its device is assigned.
func (s *system) report(device *simulate.Device) {
	assignments, _ := device.Assignments()
	device.Fetched(topics.DefaultSource, assignments...)
	for _, a := range assignments {
		check(s.T, device.Report(a.Object, topics.DefaultSource, func(topics.ReportBody) topics.ReportBody {
			return topics.ReportBody{Status: json.RawMessage(`{"phase":"Ready"}`), Metrics: map[string]float64{"fps": float64(rand.N(3000)) / 100}}
		}))
	}
}
