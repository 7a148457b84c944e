package rules

func statefulSet(options Options) Rule {
	return workload{
		kind: "StatefulSet",
		counters: []counter{
			{name: "replicas", shownAtZero: true},
			{name: "readyReplicas", atMost: "replicas"},
			{name: "currentReplicas", atMost: "replicas"},
			{name: "updatedReplicas", atMost: "replicas"},
			{name: "availableReplicas", atMost: "readyReplicas", shownAtZero: true},
		},
		wanted: "replicas",
		ready:  "readyReplicas",
	}.rule(options)
}
