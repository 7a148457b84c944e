package rules

import (
	"strings"
	"testing"
	"time"
)

const (
	managedJob = "spec: {managedBy: outvane.dev/bridge}\n"
	jobDone    = `{"status":{"succeeded":1,"conditions":[{"type":"Complete","status":"True"}]}}`
	jobBroke   = `{"status":{"failed":1,"conditions":[{"type":"Failed","status":"True","reason":"BackoffLimitExceeded"}]}}`
	// k3sJob is a whole status as a cluster on the device shows it.
	k3sJob = `{"status":{"startTime":"2026-03-01T11:10:00Z","completionTime":"2026-03-01T11:20:00Z","succeeded":2,"ready":0,"terminating":0,
		"uncountedTerminatedPods":{},"completedIndexes":"0-1","conditions":[{"type":"SuccessCriteriaMet","status":"True","lastProbeTime":null},
		{"type":"Complete","status":"True","reason":"CompletionsReached","lastTransitionTime":"2026-03-01T11:20:00Z"}]}}`
)

func TestJob(t *testing.T) {
	const started = `startTime: "2026-03-01T12:00:00Z"`
	const complete = `conditions: [{type: SuccessCriteriaMet, status: "True", reason: Completed, message: Every assigned device has completed},
		{type: Complete, status: "True", reason: Completed, message: Every assigned device has completed}]`
	failed := func(message string) string {
		rest := `, status: "True", reason: JobFailed, message: "` + message + `"}`
		return "conditions: [{type: FailureTarget" + rest + ", {type: Failed" + rest + "]"
	}
	waiting := func(message string) string {
		return `conditions: [{type: EdgeWaiting, status: "True", reason: DevicesNotComplete, message: "` + message + `"}]`
	}
	onB := "{" + waiting("0 of 1 devices have completed; waiting for: b (source default)") + "}"
	documented := strings.Split(manual("Job")[0], "\n")
	runExamples(t, builtin("Job"), []example{{
		name: "another controller's", reports: []string{"a " + jobDone},
		warnings: []string{"NotManaged: Nothing is written"},
	}, {
		name: "no devices is not complete", object: managedJob, want: "{" + waiting("0 of 0 devices have completed") + "}",
	}, {
		name: "a failed pod is no failed Job, and a stale device is not active", object: managedJob,
		reports: []string{"a " + documented[0], `b {"status":{"active":2.0,"failed":1}}`, `c! {"status":{"active":5,"succeeded":3}}`},
		want: `{active: 3, succeeded: 3, failed: 1, ` + started + ", " +
			waiting("0 of 3 devices have completed; waiting for: a (source default), b (source default), c (source default)") + `}`,
	}, {
		name: "waits for a silent device", object: managedJob, reports: []string{"a " + documented[1], "b"},
		want: `{succeeded: 1, ` + started + ", " +
			waiting("1 of 2 devices have completed; waiting for: b (no report)") + `}`,
	}, {
		name: "waits for every source", object: managedJob, reports: []string{"a " + jobDone, "a/x " + documented[0]},
		want: `{active: 1, succeeded: 1, ` + started + ", " +
			waiting("0 of 1 devices have completed; waiting for: a (source x)") + `}`,
	}, {
		name: "waits for a named source that has not spoken", object: managedJob + "metadata: {annotations: {outvane.dev/sources: 'default,x'}}",
		reports: []string{"a " + jobDone, "b " + jobDone, "b/x " + jobDone},
		want:    `{succeeded: 3, ` + started + ", " + waiting("1 of 2 devices have completed; waiting for: a (source x)") + `}`,
	}, {
		name: "waits for an unreadable source", object: managedJob, reports: []string{`b {"status":{"succeeded":-1}}`, "b/x " + jobDone},
		want: `{succeeded: 1, ` + started + ", " +
			waiting("0 of 1 devices have completed; waiting for: b (source default)") + `}`, warnings: unreadable("status.succeeded: found -1: use a whole number"),
	}, {
		name: "a status copied from k3s, and kept while stale", object: managedJob, reports: []string{"a " + k3sJob, "b! " + k3sJob},
		want: `{succeeded: 4, startTime: "2026-03-01T11:10:00Z", completionTime: "2026-03-01T11:20:00Z", ` + complete + `}`,
	}, {
		name: "wrong clocks", object: managedJob,
		reports: []string{"a " + strings.NewReplacer("2026-03-01T11:10", "1970-01-01T00:00", "2026-03-01T11:20", "2099-01-01T00:00").Replace(k3sJob)},
		want:    `{succeeded: 2, ` + started + `, completionTime: "2026-03-01T12:00:00Z", ` + complete + `}`,
	}, {
		name: "never completes before it started", object: managedJob + "status: {" + started + "}", reports: []string{"a " + k3sJob},
		want: `{succeeded: 2, ` + started + `, completionTime: "2026-03-01T12:00:00Z", ` + complete + `}`,
	}, {
		name: "fails at once", object: managedJob + "status: {active: 2}", reports: []string{"a " + documented[0], "b " + documented[2], "c"},
		want: `{failed: 1, ` + started + ", " + failed("Failed on 1 of the devices: b; b says: disk full") + `}`,
	}, {
		name: "counts neither fall nor overflow", object: managedJob + "status: {succeeded: 9}",
		reports: []string{`a {"status":{"failed":2147483647}}`, `b {"status":{"failed":1,"succeeded":1}}`},
		want: `{succeeded: 9, failed: 2147483647, ` + started + ", " +
			waiting("0 of 2 devices have completed; waiting for: a (source default), b (source default)") + `}`,
	}, {
		name: "a misspelt outcome is not passed over", object: managedJob, reports: []string{`b {"status":{"conditions":[{"type":"Complete","status":"true"}]}}`},
		want: onB, warnings: unreadable(`status.conditions.status: found "true" for Complete`),
	}, {
		name: "a time that is none", object: managedJob, reports: []string{`b {"status":{"startTime":"today"}}`},
		want: onB, warnings: unreadable(`status.startTime: found "today"`),
	}})
}

func TestFinishedJobIsFrozen(t *testing.T) {
	const cause = "; b says: BackoffLimitExceeded"
	type step struct {
		reports []string
		message string
	}
	for end, steps := range map[string][]step{
		jobComplete: {
			{[]string{"a " + jobDone}, "Every assigned device has completed"},
			{[]string{"a " + jobBroke, `b {"status":{"active":1}}`}, "Every assigned device has completed"},
		},
		jobFailed: {
			{[]string{"b " + jobBroke, "c"}, "Failed on 1 of the devices: b" + cause},
			{[]string{"b", "c " + jobBroke}, "Failed on 1 of the devices: b" + cause},
			{[]string{"b " + jobBroke, "c " + jobBroke}, "Failed on 2 of the devices: b, c" + cause},
			{[]string{"b " + jobDone, "c " + jobDone}, "Failed on 2 of the devices: b, c" + cause},
		},
	} {
		object := newObject(managedJob)
		var frozen map[string]any
		var state State
		for i, step := range steps {
			in := input(step.reports...)
			in.Previous, in.Now = state, noon.Add(time.Duration(i)*time.Hour)
			state = builtin("Job").Apply(object, in).State
			message, _ := trueCondition(object, end)
			equal(t, end+"'s message", step.message, message)
			removeCondition(object, jobFailedLate)
			rest := statusWithout(object, "message", "succeeded", "failed")
			if i == 0 {
				frozen = rest
			}
			equal(t, "the outcome and its times", frozen, rest)
		}
	}
}

func TestAJobDoesNotCompleteWhileInDoubt(t *testing.T) {
	for reason, doubt := range map[string]func(*Input){
		"BrokerUnreachable": func(in *Input) { in.CutOff = true },
		"InvalidDeviceName": func(in *Input) { in.NotSent = &Warning{Reason: "InvalidDeviceName", Message: "A device is left out"} },
	} {
		object, in := newObject(managedJob), input("a "+jobDone)
		doubt(&in)
		builtin("Job").Apply(object, in)
		conditions := get[[]any](object, "status", "conditions")
		equal(t, "conditions", 1, len(conditions))
		equal(t, "the condition", jobWaiting+" "+reason, stringField(conditions[0], "type")+" "+stringField(conditions[0], "reason"))
	}
}

func TestJobResultKeepsOnlyWhatTheRuleReads(t *testing.T) {
	result := must(builtin("Job").Result(input("a " + k3sJob).Devices[0].Reports[0].Status))
	equal(t, "result", `{"succeeded":2,"startTime":"2026-03-01T11:10:00Z","completionTime":"2026-03-01T11:20:00Z",`+
		`"conditions":[{"type":"Complete","status":"True","reason":"CompletionsReached"}]}`, string(result))
	equal(t, "no status", "{}", string(must(builtin("Job").Result(nil))))
	_, err := builtin("Job").Result([]byte(`{"active":"one"}`))
	equal(t, "error", "status.active: found string: use a number that fits 64 bits", err.Error())
}
