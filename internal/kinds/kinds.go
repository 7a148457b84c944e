// Package kinds lists the kinds that have a built-in rule, and parses their
// reports. The agent and the bridge both use it, so what the one accepts the
// other can read. It imports nothing of Kubernetes.
package kinds

import (
	"cmp"
	"strings"

	"github.com/outvane/outvane/topics"
)

// Kind is a kind with a built-in rule.
type Kind struct {
	Group, Version, Kind, Resource string

	check func(topics.ReportBody) error
}

// The kinds with a built-in rule.
var (
	EdgeService              = Kind{"outvane.dev", "v1alpha1", "EdgeService", "edgeservices", withCounters(ParseEdgeService)}
	Job                      = Kind{"batch", "v1", "Job", "jobs", checkJob}
	Deployment               = Kind{"apps", "v1", "Deployment", "deployments", errorOf(DeploymentCounters.Parse)}
	StatefulSet              = Kind{"apps", "v1", "StatefulSet", "statefulsets", errorOf(StatefulSetCounters.Parse)}
	DaemonSet                = Kind{"apps", "v1", "DaemonSet", "daemonsets", errorOf(DaemonSetCounters.Parse)}
	Service                  = Kind{"", "v1", "Service", "services", errorOf(ParseService)}
	Ingress                  = Kind{"networking.k8s.io", "v1", "Ingress", "ingresses", errorOf(ParseIngress)}
	JointInferenceService    = Kind{"sedna.io", "v1alpha1", "JointInferenceService", "jointinferenceservices", withCounters(ParseWorker)}
	FeatureExtractionService = Kind{"sedna.io", "v1alpha1", "FeatureExtractionService", "featureextractionservices", withCounters(ParseWorker)}
	ServiceProfileDescriptor = Kind{"workload.katalyst.kubewharf.io", "v1alpha1", "ServiceProfileDescriptor", "serviceprofiledescriptors", checkProfile}
)

// Builtin returns them all.
func Builtin() []Kind {
	return []Kind{
		EdgeService, Job, Deployment, StatefulSet, DaemonSet, Service, Ingress,
		JointInferenceService, FeatureExtractionService, ServiceProfileDescriptor,
	}
}

// Name is the kind as in [topics.ObjectRef], such as "deployment.apps".
func (k Kind) Name() string { return strings.ToLower(strings.TrimSuffix(k.Kind+"."+k.Group, ".")) }

// Find returns the built-in kind of that [Kind.Name].
func Find(name string) (Kind, bool) {
	for _, k := range Builtin() {
		if k.Name() == name {
			return k, true
		}
	}
	return Kind{}, false
}

// Check says why the bridge would leave out a report about an object of the
// named kind. For a kind that is not built in, inputs are its custom rule's.
func Check(kind string, inputs []topics.RuleInput, report topics.ReportBody) error {
	if err := report.Validate(); err != nil {
		return err
	}
	if k, ok := Find(kind); ok {
		return k.check(report)
	}
	_, err := ParseInputs(inputs, report)
	return err
}

func errorOf[T any](parse func(topics.ReportBody) (T, error)) func(topics.ReportBody) error {
	return func(r topics.ReportBody) error {
		_, err := parse(r)
		return err
	}
}

func withCounters[T any](parse func(topics.ReportBody) (T, error)) func(topics.ReportBody) error {
	return func(r topics.ReportBody) error { return cmp.Or(errorOf(parse)(r), errorOf(ParseCounters)(r)) }
}

// ParseCounters stands apart from the rest of a report: a total must not dip
// because the status beside it is unreadable.
func ParseCounters(r topics.ReportBody) (map[string]float64, error) {
	return r.Counters, checkNames("counters", r.Counters)
}
