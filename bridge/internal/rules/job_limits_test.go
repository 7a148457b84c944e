package rules

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestBackoffLimitCountsForEachDevice(t *testing.T) {
	const twice, once = `{"status":{"active":1,"failed":2}}`, `{"status":{"failed":1}}`
	for name, c := range map[string]struct {
		reports []string
		want    string
	}{
		"at the limit on each device": {[]string{"a " + twice, "b " + twice}, ""},
		"over it, across sources":     {[]string{"a " + twice, "b " + twice, "b/x " + once}, "BackoffLimitExceededFailed on 1 of the devices: b; b says: 3 failed, and backoffLimit is 2"},
		"over it, and complete":       {[]string{"a " + strings.Replace(jobDone, `"succeeded"`, `"failed":3,"succeeded"`, 1)}, "BackoffLimitExceededFailed on 1 of the devices: a; a says: 3 failed, and backoffLimit is 2"},
		"a program that gives up":     {[]string{"a " + strings.Split(manual("Job")[0], "\n")[2]}, "JobFailedFailed on 1 of the devices: a; a says: disk full"},
	} {
		job := newObject(`spec: {managedBy: outvane.dev/bridge, backoffLimit: 2}`)
		builtin("Job").Apply(job, input(c.reports...))
		message, _ := trueCondition(job, jobFailed)
		equal(t, name, c.want, failedReason(job)+message)
	}
}

func TestTheAPIServerTakesASuspensionAndADeadline(t *testing.T) {
	l := create(t, subject{name: "job", rule: builtin("Job"), manifest: "spec: {activeDeadlineSeconds: 60, " + jobTemplate + "}"})
	start := time.Now().Truncate(time.Second)
	step := func(suspend, canSend bool, after time.Duration, in Input) Outcome {
		l.write(func(job *unstructured.Unstructured) { set(job, suspend, "spec", "suspend") })
		in.Now = start.Add(after)
		l.write(func(job *unstructured.Unstructured) { SetJobClock(job, canSend, in.Now) })
		return l.apply(in)
	}
	running := input(`a {"status":{"active":1}}`, "b "+jobDone)
	step(false, false, 0, running)
	equal(t, "the deadline while nothing can be sent", time.Time{}, JobDeadline(l.stored))
	step(false, true, time.Second, running)
	equal(t, "the deadline", start.Add(61*time.Second).UTC(), JobDeadline(l.stored))

	step(true, true, time.Minute, running)
	equal(t, "while suspended", fields(`{terminating: 1, succeeded: 1}`), statusWithout(l.stored, "conditions"))
	step(false, true, time.Hour, running)
	equal(t, "the deadline after a resume", start.Add(61*time.Minute).UTC(), JobDeadline(l.stored))

	running.PastDeadline = true
	missed := step(false, true, 2*time.Hour, running).Faults
	equal(t, "the devices", []fault{newFault("a", "Failed", "no result by the deadline (source default)")}, missed.DevicesAtFault)
	equal(t, "the devices after a late result", missed, step(true, true, 3*time.Hour, input("a "+jobDone, "b "+jobBroke)).Faults)
	equal(t, "the reason", "DeadlineExceeded", failedReason(l.stored))
}

func TestAResultCountsUnlessItSaysThatItWasLate(t *testing.T) {
	for seconds, want := range map[int]string{601: "", 599: "DeadlineExceeded"} {
		job, in := newObject(managedJob+`status: {startTime: "2026-03-01T11:10:00Z"}`), input("a "+k3sJob)
		set(job, seconds, "spec", "activeDeadlineSeconds")
		job.SetGroupVersionKind(builtin("Job").Kind)
		in.PastDeadline = true
		builtin("Job").Apply(job, in)
		if got := failedReason(job); got != want || !Finished(job) {
			t.Errorf("with %d s: got the reason %q, want %q", seconds, got, want)
		}
	}
}
