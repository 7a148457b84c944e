package rules

func deployment(options Options) Rule {
	return workload{
		kind: "Deployment",
		counters: []counter{
			{name: "replicas"},
			{name: "readyReplicas", atMost: "replicas"},
			{name: "updatedReplicas", atMost: "replicas"},
			{name: "availableReplicas", atMost: "readyReplicas"},
			{name: "unavailableReplicas"},
		},
		wanted:      "replicas",
		ready:       "readyReplicas",
		updateField: "lastUpdateTime",
	}.rule(options)
}
