package rules

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/internal/kinds"
)

func init() { register("daemonset.apps", daemonSetRule) }

func daemonSetRule(options Options) Rule {
	return workload{kinds.DaemonSetCounters, daemonSetRollout, ""}.rule(options)
}

func daemonSetRollout(_ *unstructured.Unstructured, status kinds.Workload) workloadProgress {
	n := status.Counts
	switch wanted := n["desiredNumberScheduled"]; {
	case !status.Given["desiredNumberScheduled"]:
		return lacking("no desiredNumberScheduled")
	case n["updatedNumberScheduled"] < wanted:
		return lacking("%.0f of %.0f updated", n["updatedNumberScheduled"], wanted)
	case n["numberAvailable"] < wanted:
		return lacking("%.0f of %.0f available", n["numberAvailable"], wanted)
	case n["numberUnavailable"] > 0:
		return lacking("%.0f unavailable", n["numberUnavailable"])
	}
	return workloadProgress{}
}
