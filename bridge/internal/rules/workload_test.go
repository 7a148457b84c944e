package rules

import (
	"strings"
	"testing"
)

func edgeReady(ready bool, message string) string {
	if ready {
		return `{type: EdgeReady, status: "True", reason: DevicesReady, message: "` + message + `"}`
	}
	return `{type: EdgeReady, status: "False", reason: DevicesNotReady, message: "` + message + `"}`
}

func TestDeploymentByDefaultWritesOnlyItsCondition(t *testing.T) {
	blocks := manual("Deployment, StatefulSet and DaemonSet")
	const theirs = `replicas: 7, observedGeneration: 1, conditions: [{type: Available, status: "False"}`
	runExamples(t, builtin("Deployment"), []example{{
		name:    "the manual's",
		object:  `status: {` + theirs + `]}`,
		reports: []string{"gate-1 " + blocks[0], "gate-2 " + blocks[0], "gate-3! " + blocks[0]},
		want:    `{` + theirs + `, ` + edgeReady(false, strings.TrimSpace(blocks[1])) + `]}`,
	}})
}

func TestDeploymentCounters(t *testing.T) {
	const one = `{"observedGeneration":2,"status":{"updatedReplicas":1,"availableReplicas":1}}`
	const onOne = " devices report: replicas=1 readyReplicas=1 updatedReplicas=1 availableReplicas=1 unavailableReplicas=0"
	const object = `{metadata: {generation: 2}, status: {observedGeneration: 1, collisionCount: 1, unavailableReplicas: 4}}`
	onlyA := `{observedGeneration: 1, collisionCount: 1, replicas: 1, readyReplicas: 1, updatedReplicas: 1, availableReplicas: 1, conditions: [` + edgeReady(false, "1 of 2"+onOne+"; waiting for: b (no fresh report)") + `]}`
	runExamples(t, builtinWith("Deployment", Options{WorkloadCounters: true}), []example{{
		name: "a status copied from k3s has a generation of its own", object: object,
		reports: []string{`a {"observedGeneration":2,"status":{"observedGeneration":41,"updatedReplicas":1,"availableReplicas":1,"terminatingReplicas":3,"collisionCount":9,
			"conditions":[{"type":"Available","status":"True"}]}}`},
		want: `{observedGeneration: 2, collisionCount: 1, replicas: 1, readyReplicas: 1, updatedReplicas: 1, availableReplicas: 1, conditions: [` + edgeReady(true, "1 of 1"+onOne) + `]}`,
	}, {
		name: "a silent device holds the generation back", object: object, reports: []string{"a " + one, "b"}, want: onlyA,
	}, {
		name: "so does one source on an old generation", object: object, reports: []string{"a " + one, `a/x {"status":{"replicas":0}}`},
		want: `{observedGeneration: 1, collisionCount: 1, replicas: 1, readyReplicas: 1, updatedReplicas: 1, availableReplicas: 1, conditions: [` + edgeReady(false, "1 of 1"+onOne+"; waiting for: a (on another generation)") + `]}`,
	}, {
		name: "more ready than there are", object: object, reports: []string{"a " + one, `b {"status":{"replicas":1,"readyReplicas":2}}`},
		want: onlyA, warnings: unreadable("status.replicas: found 1: use at least readyReplicas, which is 2"),
	}, {
		name: "half a replica", object: object, reports: []string{"a " + one, `b {"status":{"updatedReplicas":0.5}}`},
		want: onlyA, warnings: unreadable("status.updatedReplicas: found 0.5"),
	}, {
		name: "missing bounds, and an overflow", reports: []string{`a {"status":{"availableReplicas":2}}`, `b {"status":{"replicas":2147483647}}`},
		want: `{replicas: 2147483647, readyReplicas: 2, availableReplicas: 2, conditions: [` + edgeReady(false,
			"2 of 2 devices report: replicas=2147483647 readyReplicas=2 updatedReplicas=0 availableReplicas=2 unavailableReplicas=0; waiting for: a (0 of 1 updated), b (0 of 1 updated)") + `]}`,
	}})
}

func TestStatefulSet(t *testing.T) {
	const report = ` {"status":{"replicas":2,"readyReplicas":2,"currentReplicas":1,"updatedReplicas":1,"currentRevision":"web-5"}}`
	runExamples(t, builtinWith("StatefulSet", Options{WorkloadCounters: true}), []example{{
		name: "sums", reports: []string{"a" + report, "b" + report},
		want: `{observedGeneration: 1, replicas: 4, readyReplicas: 4, currentReplicas: 2, updatedReplicas: 2, availableReplicas: 0, conditions: [` +
			edgeReady(true, "2 of 2 devices report: replicas=4 readyReplicas=4 currentReplicas=2 updatedReplicas=2 availableReplicas=0") + `]}`,
	}})
}

func TestDaemonSet(t *testing.T) {
	runExamples(t, builtinWith("DaemonSet", Options{WorkloadCounters: true}), []example{{
		name: "sums",
		reports: []string{
			`a {"status":{"desiredNumberScheduled":1,"currentNumberScheduled":1,"updatedNumberScheduled":1,"numberReady":1,"numberAvailable":1}}`,
			`b {"status":{"desiredNumberScheduled":2,"currentNumberScheduled":1,"numberUnavailable":2}}`,
		},
		want: `{desiredNumberScheduled: 3, currentNumberScheduled: 2, updatedNumberScheduled: 1, numberReady: 1, numberAvailable: 1,
			numberUnavailable: 2, numberMisscheduled: 0, conditions: [` + edgeReady(false, "2 of 2 devices report: desiredNumberScheduled=3 currentNumberScheduled=2 "+
			"updatedNumberScheduled=1 numberReady=1 numberAvailable=1 numberUnavailable=2 numberMisscheduled=0; waiting for: b (0 of 2 updated)") + `]}`,
	}})
}
