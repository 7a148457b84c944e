package kinds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/outvane/outvane/topics"
)

// Counter is one of the replica counters in a workload's status.
type Counter struct {
	Name string
	// ShownAtZero marks a counter that the API server never leaves out.
	ShownAtZero bool
	// atMost names the counter that the API server does not let this one exceed.
	atMost string
}

// Counters are the replica counters of one kind. Each comes after the counter that its atMost names.
type Counters []Counter

// The counters of the three kinds of workload.
var (
	DeploymentCounters = Counters{
		{Name: "replicas"},
		{Name: "readyReplicas", atMost: "replicas"},
		{Name: "updatedReplicas", atMost: "replicas"},
		{Name: "availableReplicas", atMost: "readyReplicas"},
		{Name: "unavailableReplicas"},
	}
	StatefulSetCounters = Counters{
		{Name: "replicas", ShownAtZero: true},
		{Name: "readyReplicas", atMost: "replicas"},
		{Name: "currentReplicas", atMost: "replicas"},
		{Name: "updatedReplicas", atMost: "replicas"},
		{Name: "availableReplicas", atMost: "readyReplicas", ShownAtZero: true},
	}
	DaemonSetCounters = Counters{
		{Name: "desiredNumberScheduled", ShownAtZero: true},
		{Name: "currentNumberScheduled", ShownAtZero: true},
		{Name: "updatedNumberScheduled"},
		{Name: "numberReady", ShownAtZero: true},
		{Name: "numberAvailable"},
		{Name: "numberUnavailable"},
		{Name: "numberMisscheduled", ShownAtZero: true},
	}
)

// Workload is the status of a report about a Deployment, StatefulSet or DaemonSet.
type Workload struct {
	// Counts obey each counter's atMost, and so do their sums over devices. A bounding counter
	// that the report leaves out is taken to be just large enough.
	Counts map[string]float64
	// Given has the counters that the report itself gives.
	Given map[string]bool
	// Conditions has the reason of each condition, by type.
	Conditions                      map[string]string
	CurrentRevision, UpdateRevision string
}

// Parse reads a report about a workload with these counters.
func (cs Counters) Parse(r topics.ReportBody) (Workload, error) {
	w := Workload{Counts: make(map[string]float64, len(cs)), Given: map[string]bool{}, Conditions: map[string]string{}}
	var fields map[string]json.RawMessage
	if err := decode("status", r.Status, &fields); err != nil {
		return w, err
	}
	for _, c := range slices.Backward(cs) {
		field, least := "status."+c.Name, w.Counts[c.Name]
		var given *float64
		if err := decode(field, fields[c.Name], &given); err != nil {
			return w, err
		}
		n := least
		if given != nil {
			n, w.Given[c.Name] = *given, true
		}
		if err := checkCount(field, n); err != nil {
			return w, err
		}
		if n < least {
			part := slices.IndexFunc(cs, func(p Counter) bool { return p.atMost == c.Name && w.Counts[p.Name] == least })
			return w, fmt.Errorf("%s: found %.0f: use at least %s, which is %.0f", field, n, cs[part].Name, least)
		}
		w.Counts[c.Name] = n
		if c.atMost != "" {
			w.Counts[c.atMost] = max(w.Counts[c.atMost], n)
		}
	}
	var conditions []struct {
		Type   string `json:"type"`
		Reason string `json:"reason"`
	}
	err := cmp.Or(
		decode("status.conditions", fields["conditions"], &conditions),
		decode("status.currentRevision", fields["currentRevision"], &w.CurrentRevision),
		decode("status.updateRevision", fields["updateRevision"], &w.UpdateRevision),
	)
	for _, c := range conditions {
		w.Conditions[c.Type] = c.Reason
	}
	return w, err
}
