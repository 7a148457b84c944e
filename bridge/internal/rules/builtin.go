package rules

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/outvane/outvane/internal/kinds"
)

// Options are the settings of the built-in rules.
type Options struct {
	// WorkloadCounters writes the replica counters of Deployments, StatefulSets
	// and DaemonSets. Where Kubernetes' own controllers for those kinds run, they would overwrite the counters.
	WorkloadCounters bool
}

// registered has the constructor of each built-in rule, by [kinds.Kind.Name].
var registered = map[string]func(Options) Rule{}

// register is for the init function of a rule's file. The table of kinds cannot point to
// the rules, because the agent links that table and must not link Kubernetes' libraries.
func register(kind string, newRule func(Options) Rule) { registered[kind] = newRule }

// Builtin returns the rules that need no configuration.
func Builtin(options Options) (all []Rule) {
	for _, kind := range kinds.Builtin() {
		newRule := registered[kind.Name()]
		if newRule == nil {
			panic("no file in bridge/internal/rules registers a rule for " + kind.Name())
		}
		rule := newRule(options)
		rule.Kind = gvk(kind)
		all = append(all, rule)
	}
	return all
}

func gvk(k kinds.Kind) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: k.Group, Version: k.Version, Kind: k.Kind}
}
