package rules

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
)

// workloadCondition is a type that no workload controller writes.
const workloadCondition = v1alpha1.EdgeReady

// workload describes a kind whose status is a set of replica counters.
type workload struct {
	counters kinds.Counters
	// rollout checks one report as kubectl rollout status would on the device.
	rollout     func(object *unstructured.Unstructured, status kinds.Workload) workloadProgress
	updateField string
}

// workloadProgress is how far a workload has come on one device. The zero value means that it is rolled out.
type workloadProgress struct {
	shortfall string
	failed    bool
}

func lacking(format string, args ...any) workloadProgress {
	return workloadProgress{shortfall: fmt.Sprintf(format, args...)}
}

// wantedReplicas is what each device is to run.
func wantedReplicas(object *unstructured.Unstructured) float64 {
	if n, ok := get[any](object, "spec", "replicas").(int64); ok {
		return float64(n)
	}
	return 1
}

func (w workload) rule(options Options) Rule {
	return Rule{
		Apply: func(object *unstructured.Unstructured, in Input) Outcome {
			return w.apply(object, in, options)
		},
		Clear: func(object *unstructured.Unstructured, _ []string) {
			removeCondition(object, workloadCondition)
			if options.WorkloadCounters {
				w.setCounters(object, nil)
				remove(object, "status", "observedGeneration")
			}
		},
	}
}

// faultOf returns what keeps one device from being ready.
func (w workload) faultOf(object *unstructured.Unstructured, device parsedDevice[kinds.Workload]) fault {
	result := device.missingReport()
	// A source that gives only metrics does not affect readiness, so it need not report the current generation.
	device = device.only(func(s kinds.Workload) bool { return len(s.Given)+len(s.Conditions) > 0 })
	if len(device.reports) == 0 {
		return cmp.Or(result, newFault(device.name, v1alpha1.FaultNoReport, "no replica counts"))
	}
	if !device.upToDate(object.GetGeneration()) {
		return device.oldGeneration()
	}
	for _, r := range device.reports {
		if progress := w.rollout(object, r.value); progress.failed {
			result = newFault(device.name, v1alpha1.FaultFailed, progress.shortfall)
		} else if progress.shortfall != "" {
			result = cmp.Or(result, newFault(device.name, v1alpha1.FaultInProgress, progress.shortfall))
		}
	}
	return result
}

func (w workload) apply(object *unstructured.Unstructured, in Input, options Options) (out Outcome) {
	totals := map[string]int64{}
	var reporting int
	var faults []fault
	for _, device := range readFresh(in, &out, w.counters.Parse) {
		for _, r := range device.reports {
			for name, n := range r.value.Counts {
				totals[name] = addCount(totals[name], n)
			}
		}
		if len(device.reports) > 0 {
			reporting++
		}
		faults = appendFault(faults, w.faultOf(object, device))
	}
	out.Faults = listFaults(faults, in)

	headline := fmt.Sprintf("%d of %d devices report:", reporting, len(in.Devices))
	for _, counter := range w.counters {
		headline += fmt.Sprintf(" %s=%d", counter.Name, totals[counter.Name])
	}
	c := readiness(workloadCondition, headline, faults, in)
	if c.updateField = w.updateField; c.updateField == "" && !in.Verified.IsZero() {
		c.message = "As of " + timestamp(in.Verified) + ": " + c.message
	}
	setCondition(object, c, in.Now)

	if options.WorkloadCounters {
		w.setCounters(object, totals)
		// In the sums, one device's extra replicas can hide another's shortfall, so only
		// an old observedGeneration can keep kubectl rollout status waiting.
		observed := object.GetGeneration()
		if !c.status {
			observed = min(observed-1, get[int64](object, "status", "observedGeneration"))
		}
		setCount(object, observed, "status", "observedGeneration")
	}
	return out
}

func (w workload) setCounters(object *unstructured.Unstructured, totals map[string]int64) {
	for _, c := range w.counters {
		if c.ShownAtZero {
			set(object, totals[c.Name], "status", c.Name)
		} else {
			setCount(object, totals[c.Name], "status", c.Name)
		}
	}
}
