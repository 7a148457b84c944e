package rules

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/outvane/outvane/internal/kinds"
)

// Options are the settings of the built-in rules.
type Options struct {
	// WorkloadCounters writes the replica counters of Deployments, StatefulSets
	// and DaemonSets. Where their controllers run, those would put them back.
	WorkloadCounters bool
}

// Builtin returns the rules that need no configuration.
func Builtin(options Options) []Rule {
	return []Rule{
		edgeService(),
		job(),
		deployment(options),
		statefulSet(options),
		daemonSet(options),
		service(),
		ingress(),
		jointInferenceService(),
		featureExtractionService(),
		serviceProfileDescriptor(),
	}
}

func gvk(k kinds.Kind) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: k.Group, Version: k.Version, Kind: k.Kind}
}
