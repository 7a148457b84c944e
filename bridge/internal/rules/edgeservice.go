package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
)

const (
	phasePending = "Pending"
	phaseReady   = "Ready"
	phaseFailed  = "Failed"
)

// phases are ordered from best to worst. A source that names none has no say.
var phases = []string{"", phaseReady, phasePending, phaseFailed}

type serviceStatus struct {
	Phase   string `json:"phase"`
	Message string `json:"message"`
}

func edgeService() Rule {
	return Rule{
		Kind:  v1alpha1.GroupVersion.WithKind("EdgeService"),
		Apply: applyEdgeService,
		Clear: clearEdgeService,
		Eager: true,
	}
}

func parseServiceStatus(r Report) (status serviceStatus, err error) {
	if err := decode("status", r.Status, &status); err != nil {
		return status, err
	}
	if !slices.Contains(phases, status.Phase) {
		return status, fmt.Errorf("status.phase: found %.40q: use Pending, Ready or Failed", status.Phase)
	}
	return status, checkNames("metrics", r.Metrics)
}

func applyEdgeService(object *unstructured.Unstructured, in Input) (out Outcome) {
	generation := object.GetGeneration()
	devices := readFresh(in, &out, parseServiceStatus)
	var reporting, ready, upToDate int
	var failed, waiting []string
	for _, device := range devices {
		if len(device.reports) == 0 {
			waiting = append(waiting, quoting(device.name, "no fresh report"))
			continue
		}
		reporting++
		worst := slices.MaxFunc(device.reports, func(a, b parsed[serviceStatus]) int {
			return slices.Index(phases, a.value.Phase) - slices.Index(phases, b.value.Phase)
		}).value
		current := device.upToDate(generation)
		if current {
			upToDate++
		}
		switch worst.Phase {
		case phaseFailed:
			failed = append(failed, quoting(device.name, worst.Message))
		case phaseReady:
			ready++
			if !current {
				waiting = append(waiting, quoting(device.name, "on another generation"))
			}
		default:
			waiting = append(waiting, quoting(device.name, cmp.Or(worst.Message, worst.Phase, "no phase")))
		}
	}

	set(object, generation, "status", "observedGeneration")
	set(object, len(devices), "status", "assigned")
	set(object, reporting, "status", "reporting")
	set(object, ready, "status", "ready")
	set(object, len(failed), "status", "failed")
	set(object, upToDate, "status", "upToDate")
	metrics := summarize(devices, readAll(in, &out, parseCounters))
	setList(object, fit(&out, "status.metrics", metrics, maxListBytes), "status", "metrics")
	setCondition(object, serviceCondition(len(devices), failed, waiting, generation), in.Now)
	return out
}

func serviceCondition(assigned int, failed, waiting []string, generation int64) condition {
	c := condition{kind: "Ready", generation: generation}
	c.message = fmt.Sprintf("%d of %d devices are ready", assigned-len(failed)-len(waiting), assigned) +
		clause("failed", failed) + clause("waiting for", waiting)
	switch {
	case assigned == 0:
		c.reason = "NoDevices"
		c.message = "No device is assigned: check the annotation " + v1alpha1.DevicesAnnotation + " or " + v1alpha1.SelectorAnnotation
	case len(failed) > 0:
		c.reason = "DevicesFailed"
	case len(waiting) > 0:
		c.reason = "DevicesNotReady"
	default:
		c.reason, c.status = "DevicesReady", true
	}
	return c
}

func summarize(fresh []heard[serviceStatus], counters []heard[map[string]float64]) []v1alpha1.Metric {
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
	for _, field := range []string{"observedGeneration", "assigned", "reporting", "ready", "failed", "upToDate", "metrics"} {
		remove(object, "status", field)
	}
	removeCondition(object, "Ready")
}
