package rules

import (
	"testing"
	"time"
)

func TestEdgeService(t *testing.T) {
	const ready = `{"status":{"phase":"Ready"}}`
	const onlyA = `{observedGeneration: 1, assigned: 2, reporting: 1, ready: 1, failed: 0, upToDate: 1, conditions: [{type: Ready, status: "False",
		reason: DevicesNotReady, observedGeneration: 1, message: "1 of 2 devices are ready; waiting for: b (no fresh report)"}]`
	runExamples(t, builtin("EdgeService"), []example{{
		name: "no devices",
		want: `{observedGeneration: 1, assigned: 0, reporting: 0, ready: 0, failed: 0, upToDate: 0, conditions: [{type: Ready, status: "False", reason: NoDevices,
			observedGeneration: 1, message: "No device is assigned: check the annotation outvane.dev/devices or outvane.dev/selector"}]}`,
	}, {
		name:    "ready, with a source that only measures and another writer's condition",
		object:  `status: {conditions: [{type: Audited, status: "True"}]}`,
		reports: []string{"a " + manual("EdgeService")[0], "b " + ready, `b/meter {"metrics":{"fps":10.5}}`},
		want: `{observedGeneration: 1, assigned: 2, reporting: 2, ready: 2, failed: 0, upToDate: 2,
			metrics: [{name: fps, sum: 40, min: 10.5, mean: 20, max: 29.5}, {name: frames, sum: 81200, min: 81200, mean: 81200, max: 81200}],
			conditions: [{type: Audited, status: "True"}, {type: Ready, status: "True", reason: DevicesReady, observedGeneration: 1, message: 2 of 2 devices are ready}]}`,
	}, {
		name:    "the worst source decides, and its words stay one line of text",
		reports: []string{"a " + ready, `a/x {"status":{"phase":"Failed","message":"no\u001b[2Jlens\n"}}`, `b {"status":{"phase":"Pending"}}`, `c {}`},
		want: `{observedGeneration: 1, assigned: 3, reporting: 3, ready: 0, failed: 1, upToDate: 2, conditions: [{type: Ready, status: "False", reason: DevicesFailed,
			observedGeneration: 1, message: "0 of 3 devices are ready; failed: a (no [2Jlens); waiting for: b (Pending), c (no phase)"},
			{type: Stalled, status: "True", reason: DevicesFailed,
			observedGeneration: 1, message: "0 of 3 devices are ready; failed: a (no [2Jlens); waiting for: b (Pending), c (no phase)"}]}`,
	}, {
		name:    "ready on an old generation",
		object:  `metadata: {generation: 2}`,
		reports: []string{"a " + ready},
		want: `{observedGeneration: 2, assigned: 1, reporting: 1, ready: 1, failed: 0, upToDate: 0, conditions: [{type: Ready, status: "False",
			reason: DevicesNotReady, observedGeneration: 2, message: "0 of 1 devices are ready; waiting for: a (on another generation)"}]}`,
	}, {
		name:    "a stale device keeps only its counters",
		reports: []string{"a " + ready, `b! {"status":{"phase":"Ready"},"metrics":{"fps":1},"counters":{"frames":7}}`},
		want:    onlyA + `, metrics: [{name: frames, sum: 7, min: 7, mean: 7, max: 7}]}`,
	}, {
		name:     "so does an unreadable one",
		reports:  []string{"a " + ready, `b {"status":{"phase":"Running"},"metrics":{"fps":1},"counters":{"frames":7}}`},
		want:     onlyA + `, metrics: [{name: frames, sum: 7, min: 7, mean: 7, max: 7}]}`,
		warnings: unreadable(`status.phase: found "Running": use Pending, Ready or Failed`),
	}, {
		name:     "a status that is no object",
		reports:  []string{"a " + ready, `b {"status":[]}`},
		want:     onlyA + "}",
		warnings: unreadable("status: found array: use an object"),
	}, {
		name:     "a metric with no name",
		reports:  []string{"a " + ready, `b {"metrics":{"":1}}`},
		want:     onlyA + "}",
		warnings: unreadable(`metrics: found the name ""`),
	}, {
		name:    "a sum stops at the largest number",
		reports: []string{`a! {"counters":{"big":1.5e308}}`, `a/x! {"counters":{"big":1.5e308}}`},
		want: `{observedGeneration: 1, assigned: 1, reporting: 0, ready: 0, failed: 0, upToDate: 0,
			metrics: [{name: big, sum: 1.7976931348623157e+308, min: 1.5e+308, mean: 1.5e+308, max: 1.5e+308}], conditions: [{type: Ready, status: "False",
			reason: DevicesNotReady, observedGeneration: 1, message: "0 of 1 devices are ready; waiting for: a (no fresh report)"}]}`,
	}})
}

func TestConditionTimesMoveOnlyWithTheCondition(t *testing.T) {
	object := newObject("")
	for i, step := range []struct {
		report              string
		transition, updated int // the step at which each time last moved
	}{
		{`a {"status":{"replicas":2}}`, 0, 0},
		{`a {"status":{"replicas":2}}`, 0, 0},
		{`a {"status":{"replicas":2,"readyReplicas":1}}`, 0, 2},
		{`a {"status":{"updatedReplicas":2,"availableReplicas":2}}`, 3, 3},
	} {
		at := func(step int) time.Time { return noon.Add(time.Duration(step) * time.Minute) }
		in := input(step.report)
		in.Now = at(i)
		builtin("Deployment").Apply(object, in)
		c := get[[]any](object, "status", "conditions")[0]
		equal(t, "lastTransitionTime", timestamp(at(step.transition)), stringField(c, "lastTransitionTime"))
		equal(t, "lastUpdateTime", timestamp(at(step.updated)), stringField(c, "lastUpdateTime"))
	}
}
