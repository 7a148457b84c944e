package rules

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/internal/kinds"
)

func init() { register("statefulset.apps", statefulSetRule) }

func statefulSetRule(options Options) Rule {
	return workload{kinds.StatefulSetCounters, statefulSetRollout, ""}.rule(options)
}

// statefulSetRollout requires updated replicas under every update strategy. kubectl rollout status
// does not: it gives up on OnDelete, and treats two missing revisions as equal.
func statefulSetRollout(object *unstructured.Unstructured, status kinds.Workload) workloadProgress {
	wanted, n := wantedReplicas(object), status.Counts
	strategy := get[map[string]any](object, "spec", "updateStrategy")
	partition := float64(get[int64](object, "spec", "updateStrategy", "rollingUpdate", "partition"))
	byRevision := strategy["type"] == "RollingUpdate" && strategy["rollingUpdate"] == nil
	switch {
	case n["readyReplicas"] < wanted:
		return lacking("%.0f of %.0f ready", n["readyReplicas"], wanted)
	case n["updatedReplicas"] < wanted-partition:
		return lacking("%.0f of %.0f updated", n["updatedReplicas"], wanted-partition)
	case byRevision && status.CurrentRevision != status.UpdateRevision:
		return lacking("on another revision")
	}
	return workloadProgress{}
}
