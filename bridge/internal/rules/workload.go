package rules

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// workloadCondition is a type that no workload controller writes.
const workloadCondition = "EdgeReady"

// workload describes a kind whose status is a set of replica counters.
type workload struct {
	kind string
	// counters has each counter after the one that bounds it.
	counters []counter
	// wanted and ready name the counters that are equal when all is well.
	wanted, ready string
	updateField   string
}

type counter struct {
	name string
	// atMost names the counter that the API server does not let this one exceed.
	atMost string
	// shownAtZero marks a counter that the API server never leaves out.
	shownAtZero bool
}

func (w workload) rule(options Options) Rule {
	return Rule{
		Kind: schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: w.kind},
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

// parse returns counters that keep their bounds, and so do their sums. A bound
// that the report leaves out is taken to be just large enough.
func (w workload) parse(r Report) (map[string]float64, error) {
	var fields map[string]json.RawMessage
	if err := decode("status", r.Status, &fields); err != nil {
		return nil, err
	}
	counts := make(map[string]float64, len(w.counters))
	for _, c := range slices.Backward(w.counters) {
		field, least := "status."+c.name, counts[c.name]
		n := least
		if err := decode(field, fields[c.name], &n); err != nil {
			return nil, err
		}
		if err := checkCount(field, n); err != nil {
			return nil, err
		}
		if n < least {
			part := slices.IndexFunc(w.counters, func(p counter) bool { return p.atMost == c.name && counts[p.name] == least })
			return nil, fmt.Errorf("%s: found %.0f: use at least %s, which is %.0f", field, n, w.counters[part].name, least)
		}
		counts[c.name] = n
		if c.atMost != "" {
			counts[c.atMost] = max(counts[c.atMost], n)
		}
	}
	return counts, nil
}

func (w workload) apply(object *unstructured.Unstructured, in Input, options Options) (out Outcome) {
	generation := object.GetGeneration()
	totals := map[string]int64{}
	var reporting, upToDate int
	var waiting []string
	for _, device := range readFresh(in, &out, w.parse) {
		ready := true
		for _, r := range device.reports {
			for name, n := range r.value {
				totals[name] = addCount(totals[name], n)
			}
			ready = ready && r.value[w.ready] >= r.value[w.wanted]
		}
		if len(device.reports) == 0 {
			waiting = append(waiting, quoting(device.name, "no fresh report"))
			continue
		}
		reporting++
		if !device.upToDate(generation) {
			waiting = append(waiting, quoting(device.name, "on another generation"))
			continue
		}
		upToDate++
		if !ready {
			waiting = append(waiting, quoting(device.name, "not ready"))
		}
	}

	c := condition{kind: workloadCondition, reason: "DevicesNotReady", updateField: w.updateField}
	c.message = fmt.Sprintf("%d of %d devices report:", reporting, len(in.Devices))
	for _, counter := range w.counters {
		c.message += fmt.Sprintf(" %s=%d", counter.name, totals[counter.name])
	}
	c.message += clause("waiting for", waiting)
	if reporting > 0 && len(waiting) == 0 {
		c.reason, c.status = "DevicesReady", true
	}
	setCondition(object, c, in.Now)

	if options.WorkloadCounters {
		w.setCounters(object, totals)
		if upToDate > 0 && upToDate == len(in.Devices) {
			setCount(object, generation, "status", "observedGeneration")
		}
	}
	return out
}

func (w workload) setCounters(object *unstructured.Unstructured, totals map[string]int64) {
	for _, c := range w.counters {
		if c.shownAtZero {
			set(object, totals[c.name], "status", c.name)
		} else {
			setCount(object, totals[c.name], "status", c.name)
		}
	}
}
