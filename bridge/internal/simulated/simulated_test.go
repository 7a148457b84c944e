// Package simulated has only tests. They plug the real checkpoints and the EdgeService rule into the protocol's simulation.
package simulated

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/objects/checkpoints"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/simulation"
	"github.com/outvane/outvane/topics"
)

func TestSchedules(t *testing.T) { simulation.Search(t, cluster(nil)) }

// A flaw spoils what the writers see, to show that an invariant would notice.
type flaw func(*fleet.DeviceReports, checkpoints.Checkpoint)

func TestTheInvariantsCatchFlaws(t *testing.T) {
	for name, c := range map[string]struct {
		flaw flaw
		want string
	}{
		"reports never expire": {func(r *fleet.DeviceReports, _ checkpoints.Checkpoint) {
			for i := range r.Reports {
				r.Reports[i].Fresh = true
			}
		}, simulation.NoEvidence},
		"an absent source counts as withdrawn": {func(r *fleet.DeviceReports, saved checkpoints.Checkpoint) {
			if r.Complete && len(r.Reports) == 0 {
				clear(saved)
				r.Counts = nil
			}
		}, simulation.NoWithdrawal},
	} {
		caught := false
		for seed := uint64(1); seed <= 500 && !caught; seed++ {
			caught = strings.Contains(simulation.Play(seed, cluster(c.flaw)), c.want)
		}
		if !caught {
			t.Errorf("no schedule notices that %s", name)
		}
	}
}

var serviceRule = func() rules.Rule {
	all := rules.Builtin(rules.Options{})
	return all[slices.IndexFunc(all, func(r rules.Rule) bool { return r.Kind.Kind == kinds.EdgeService.Kind })]
}()

type service struct {
	checkpoints map[string]checkpoints.Checkpoint // by device
	flaw        flaw
}

func cluster(f flaw) simulation.Cluster {
	return func() simulation.Service { return &service{map[string]checkpoints.Checkpoint{}, f} }
}

func (s *service) spoil(device string, reports fleet.DeviceReports) fleet.DeviceReports {
	if s.flaw != nil {
		s.flaw(&reports, s.checkpoints[device])
	}
	return reports
}

func (s *service) NeedsSave(device string, reports fleet.DeviceReports) bool {
	saved := s.checkpoints[device]
	next, _ := saved.Advance(serviceRule, device, s.spoil(device, reports))
	return saved.ChangeTo(next) != checkpoints.Unchanged
}

func (s *service) Save(device string, reports fleet.DeviceReports) {
	s.checkpoints[device], _ = s.checkpoints[device].Advance(serviceRule, device, s.spoil(device, reports))
}

func (s *service) Totals(device string, count fleet.Count, asOf *topics.ReportValues) map[string]float64 {
	source, _ := checkpoints.Add(s.checkpoints[device][count.Source], count)
	if asOf != nil {
		return checkpoints.AsOf(source, asOf.Tally.ID, asOf.Counters)
	}
	return source.Counters
}

func (s *service) Status(now time.Time, generation int, reports map[string]fleet.DeviceReports) (simulation.Status, error) {
	status, in := simulation.Status{Totals: map[string]map[string]float64{}}, rules.Input{Now: now}
	for _, device := range slices.Sorted(maps.Keys(reports)) {
		merged := s.checkpoints[device].Reports(serviceRule, s.spoil(device, reports[device]))
		in.Devices = append(in.Devices, rules.Device{Name: device, Reports: merged})
		status.Totals[device] = map[string]float64{}
		for _, r := range merged {
			status.Totals[device][r.Source] = r.Counters[simulation.Counter]
		}
	}

	object := &unstructured.Unstructured{}
	object.SetGeneration(int64(generation))
	serviceRule.Apply(object, in)
	var written v1alpha1.EdgeService
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &written)
	for _, c := range written.Status.Conditions {
		status.Ready = status.Ready || c.Type == "Ready" && c.Status == "True"
	}
	for _, m := range written.Status.Metrics {
		if m.Name == simulation.Counter {
			status.Sum += m.Sum
		}
	}
	return status, err
}
