package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rollout"
	"github.com/outvane/outvane/internal/kinds"
)

// phases are ordered from best to worst.
var phases = []string{kinds.PhaseReady, kinds.PhasePending, kinds.PhaseFailed}

// stalled is the condition by which kstatus tells a failure from work in progress.
const stalled = "Stalled"

func init() { register("edgeservice.outvane.dev", edgeServiceRule) }

func edgeServiceRule(Options) Rule {
	return Rule{Apply: applyEdgeService, Clear: clearEdgeService, Health: edgeServiceHealth, ApplyWithoutReports: true}
}

// serviceCounts adds up an EdgeService's devices.
type serviceCounts struct {
	reporting, ready, failed, upToDate int
	faults                             []fault
	// failsOnCurrent says that some device fails on the current generation. A failure on an older one may yet be fixed by the edit.
	failsOnCurrent bool
}

func (t *serviceCounts) add(device parsedDevice[kinds.ServiceStatus], generation int64) {
	if len(device.reports) > 0 {
		t.reporting++
	}
	missing := device.missingReport()
	// A source that gives only metrics does not affect readiness, so it need not report the current generation.
	device = device.only(func(s kinds.ServiceStatus) bool { return s.Phase != "" })
	if len(device.reports) == 0 {
		t.faults = append(t.faults, cmp.Or(missing, newFault(device.name, v1alpha1.FaultNoReport, "no phase")))
		return
	}
	worst := slices.MaxFunc(device.reports, func(a, b parsed[kinds.ServiceStatus]) int {
		return slices.Index(phases, a.value.Phase) - slices.Index(phases, b.value.Phase)
	}).value
	current := device.upToDate(generation)
	if current && missing == (fault{}) {
		t.upToDate++
	}
	switch {
	case worst.Phase == kinds.PhaseFailed:
		t.failed++
		t.faults = append(t.faults, newFault(device.name, v1alpha1.FaultFailed, worst.Message))
		t.failsOnCurrent = t.failsOnCurrent || slices.ContainsFunc(device.reports, func(r parsed[kinds.ServiceStatus]) bool {
			return r.value.Phase == kinds.PhaseFailed && r.ObservedGeneration == generation
		})
	case worst.Phase == kinds.PhasePending:
		t.faults = append(t.faults, newFault(device.name, v1alpha1.FaultInProgress, cmp.Or(worst.Message, worst.Phase)))
	case missing != fault{}:
		t.faults = append(t.faults, missing)
	default:
		t.ready++
		if !current {
			t.faults = append(t.faults, device.oldGeneration())
		}
	}
}

func edgeServiceHealth(device Device, generation int64) rollout.Health {
	d := readFresh(Input{Devices: []Device{device}}, &Outcome{}, kinds.ParseEdgeService)[0]
	for _, r := range d.reports {
		if r.value.Phase == kinds.PhaseFailed && r.ObservedGeneration == generation {
			return rollout.Health{Failure: v1alpha1.FaultFailed, Message: oneLine(r.value.Message)}
		}
	}
	var t serviceCounts
	switch t.add(d, generation); {
	case len(t.faults) == 0:
		return rollout.Health{Healthy: true}
	case t.failed > 0:
		return rollout.Health{Message: d.oldGeneration().Message} // the failure is on another generation, and this one may yet fix it
	}
	return rollout.Health{Message: t.faults[0].Message}
}

func applyEdgeService(object *unstructured.Unstructured, in Input) (out Outcome) {
	generation := object.GetGeneration()
	sent := generation
	if in.Rollout != nil {
		sent = in.Rollout.Generation
	}
	devices := readFresh(in, &out, kinds.ParseEdgeService)
	var t serviceCounts
	for _, device := range devices {
		t.add(device, sent)
	}

	set(object, generation, "status", "observedGeneration")
	set(object, len(devices), "status", "assigned")
	set(object, t.reporting, "status", "reporting")
	set(object, t.ready, "status", "ready")
	set(object, t.failed, "status", "failed")
	set(object, t.upToDate, "status", "upToDate")
	if !in.Verified.IsZero() {
		set(object, timestamp(in.Verified), "status", "lastVerifiedTime")
	}
	metrics := summarize(devices, readCounters(in, &out))
	setList(object, fit(&out, "status.metrics", metrics, maxListBytes), "status", "metrics")

	if in.Rollout != nil {
		applyRollout(object, in, noneAssigned)
		return out
	}
	remove(object, "status", "rollout")
	faults := listFaults(t.faults, in)
	setList(object, faults.DevicesAtFault, "status", "devicesAtFault")
	setCount(object, int64(faults.MoreAtFault), "status", "moreAtFault")
	headline := fmt.Sprintf("%d of %d devices are ready", len(devices)-len(t.faults), len(devices))
	c := readiness("Ready", headline, t.faults, in)
	c.generation = generation
	setCondition(object, c, in.Now)
	_, at := findCondition(object, stalled)
	if t.failsOnCurrent || in.NotSent != nil || in.CutOff && at >= 0 {
		c.kind, c.status = stalled, true
		setCondition(object, c, in.Now)
	} else {
		removeCondition(object, stalled)
	}
	return out
}

func summarize(fresh []parsedDevice[kinds.ServiceStatus], counters []parsedDevice[map[string]float64]) []v1alpha1.Metric {
	values := map[string][]float64{}
	for i := range fresh {
		for _, r := range fresh[i].reports {
			for name, value := range r.Metrics {
				if _, counted := r.Counters[name]; !counted {
					values[name] = append(values[name], value)
				}
			}
		}
		for _, r := range counters[i].reports {
			for name, value := range r.value {
				values[name] = append(values[name], value)
			}
		}
	}
	var metrics []v1alpha1.Metric
	for _, name := range slices.Sorted(maps.Keys(values)) {
		v := values[name]
		metrics = append(metrics, v1alpha1.Metric{Name: name, Sum: sum(v), Min: slices.Min(v), Mean: mean(v), Max: slices.Max(v)})
	}
	return metrics
}

func clearEdgeService(object *unstructured.Unstructured, _ []string) {
	for _, field := range []string{"assigned", "reporting", "ready", "failed", "upToDate", "devicesAtFault", "moreAtFault", "lastVerifiedTime", "metrics", "rollout"} {
		remove(object, "status", field)
	}
	set(object, -1, "status", "observedGeneration") // the CRD's default
	removeCondition(object, "Ready")
	removeCondition(object, stalled)
}
