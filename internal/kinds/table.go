package kinds

//go:generate go run ../dev/kindsgen ../..

// table is the one list of the built-in kinds. To add a kind, add its line here
// and its rule as a file in bridge/internal/rules, and run make generate.
var table = []Kind{
	{Group: "outvane.dev", Version: "v1alpha1", Kind: "EdgeService", Resource: "edgeservices", Writes: "Device counts, metrics, `Ready`, `Stalled`", Goal: "Ready", check: withCounters(ParseEdgeService)},
	{Group: "outvane.dev", Version: "v1alpha1", Kind: "EdgeConfig", Resource: "edgeconfigs", Writes: "The rollout, pinned settings, `Ready`, `Stalled`", Goal: "Ready", check: errorOf(ParseEdgeConfig)},
	{Group: "batch", Version: "v1", Kind: "Job", Resource: "jobs", Writes: "Pod counts, times, `Complete`, `Failed`, `Suspended`", Goal: JobComplete, check: checkJob},
	{Group: "", Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Writes: "Nothing", NoStatus: true},
	{Group: "apps", Version: "v1", Kind: "Deployment", Resource: "deployments", Writes: "`EdgeReady`; replica counters on request", Goal: "EdgeReady", check: errorOf(DeploymentCounters.Parse)},
	{Group: "apps", Version: "v1", Kind: "StatefulSet", Resource: "statefulsets", Writes: "`EdgeReady`; replica counters on request", Goal: "EdgeReady", check: errorOf(StatefulSetCounters.Parse)},
	{Group: "apps", Version: "v1", Kind: "DaemonSet", Resource: "daemonsets", Writes: "`EdgeReady`; replica counters on request", Goal: "EdgeReady", check: errorOf(DaemonSetCounters.Parse)},
	{Group: "", Version: "v1", Kind: "Service", Resource: "services", Writes: "Load balancer addresses", check: errorOf(ParseService)},
	{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress", Resource: "ingresses", Writes: "Load balancer addresses", check: errorOf(ParseIngress)},
	{Group: "sedna.io", Version: "v1alpha1", Kind: "JointInferenceService", Resource: "jointinferenceservices", Writes: "Metrics, `WorkerFailed`", Project: "sedna", DeviceField: "spec.edgeWorker.template.spec.nodeName", check: withCounters(ParseWorker)},
	{Group: "sedna.io", Version: "v1alpha1", Kind: "FeatureExtractionService", Resource: "featureextractionservices", Writes: "Metrics, `WorkerFailed`", Project: "sedna", check: withCounters(ParseWorker)},
	{Group: "workload.katalyst.kubewharf.io", Version: "v1alpha1", Kind: "ServiceProfileDescriptor", Resource: "serviceprofiledescriptors", Writes: "Business status; indicators on request", Project: "katalyst", WritesSpec: true, check: checkProfile},
}
