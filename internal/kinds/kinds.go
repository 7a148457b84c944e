// Package kinds lists the kinds that have a built-in rule, and parses their
// reports. The agent and the bridge both use it, so what the one accepts the
// other can read. It imports nothing of Kubernetes.
package kinds

import (
	"cmp"
	"slices"
	"strings"

	"github.com/outvane/outvane/topics"
)

// Kind is a kind with a built-in rule.
type Kind struct {
	Group, Version, Kind, Resource string
	// Writes says what the bridge writes to the kind's objects, for the manual.
	Writes string
	// Goal is the type of the condition that says that all is well, if the rule writes one.
	Goal string
	// Project, if set, replaces Resource as the kind's key in the Helm chart's values, so that all of a project's kinds share one key.
	Project string
	// WritesSpec says that the bridge needs the right to update the object, and not just its status.
	WritesSpec bool
	// NoStatus says that the kind is only sent. The bridge then reads it only in the namespaces that it assigns from.
	NoStatus bool
	// DeviceField is the dotted path of a field that names the device of an object with no device annotation.
	DeviceField string

	// check is how the agent refuses a report that the rule would leave out.
	// Without it the agent goes by the rule's Inputs, which come with each assignment.
	check func(topics.ReportBody) error
}

// The kinds that the agent and the tool treat specially.
var (
	EdgeService, _ = Find("edgeservice.outvane.dev")
	Job, _         = Find("job.batch")
	ConfigMap, _   = Find("configmap")
)

// IssuerStatePrefix and a fleet's name make the name of the ConfigMap with its issuer's state. No such ConfigMap is ever assigned.
const IssuerStatePrefix = "outvane-issuer-"

// Builtin returns the whole table.
func Builtin() []Kind { return slices.Clone(table) }

// Name is the kind as in [topics.ObjectRef], such as "deployment.apps".
func (k Kind) Name() string { return strings.ToLower(strings.TrimSuffix(k.Kind+"."+k.Group, ".")) }

// ChartKey is the key under kinds in the chart's values that gives the bridge
// its rights to the kind. It is empty for our own kinds, which need none.
func (k Kind) ChartKey() string {
	if k.Group == EdgeService.Group {
		return ""
	}
	return cmp.Or(k.Project, k.Resource)
}

// Find returns the built-in kind of that [Kind.Name].
func Find(name string) (Kind, bool) {
	for _, k := range table {
		if k.Name() == name {
			return k, true
		}
	}
	return Kind{}, false
}
