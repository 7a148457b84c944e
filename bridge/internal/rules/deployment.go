package rules

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/internal/kinds"
)

func init() { register("deployment.apps", deploymentRule) }

func deploymentRule(options Options) Rule {
	return workload{kinds.DeploymentCounters, deploymentRollout, "lastUpdateTime"}.rule(options)
}

func deploymentRollout(object *unstructured.Unstructured, status kinds.Workload) workloadProgress {
	wanted, n := wantedReplicas(object), status.Counts
	switch updated := n["updatedReplicas"]; {
	case status.Conditions["Progressing"] == "ProgressDeadlineExceeded":
		return workloadProgress{shortfall: "progress deadline exceeded", failed: true}
	case updated < wanted:
		return lacking("%.0f of %.0f updated", updated, wanted)
	case n["replicas"] > updated:
		return lacking("%.0f old replicas left", n["replicas"]-updated)
	case n["availableReplicas"] < updated:
		return lacking("%.0f of %.0f available", n["availableReplicas"], updated)
	case n["unavailableReplicas"] > 0:
		return lacking("%.0f unavailable", n["unavailableReplicas"])
	}
	return workloadProgress{}
}
