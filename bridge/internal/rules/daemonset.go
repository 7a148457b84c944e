package rules

func daemonSet(options Options) Rule {
	return workload{
		kind: "DaemonSet",
		counters: []counter{
			{name: "desiredNumberScheduled", shownAtZero: true},
			{name: "currentNumberScheduled", shownAtZero: true},
			{name: "updatedNumberScheduled"},
			{name: "numberReady", shownAtZero: true},
			{name: "numberAvailable"},
			{name: "numberUnavailable"},
			{name: "numberMisscheduled", shownAtZero: true},
		},
		wanted: "desiredNumberScheduled",
		ready:  "numberReady",
	}.rule(options)
}
