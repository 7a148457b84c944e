package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
)

// jobManager is the spec.managedBy that makes the Job controller stand aside.
const jobManager = "outvane.dev/bridge"

// The API server accepts Complete or Failed on a Job only with its interim condition, and lets none of the four be removed.
const (
	jobComplete, completeInterim = kinds.JobComplete, "SuccessCriteriaMet"
	jobFailed, failedInterim     = kinds.JobFailed, "FailureTarget"
)

// The bridge's own conditions on a Job.
const (
	jobWaiting    = "EdgeWaiting"
	jobSkipped    = "DevicesSkipped"
	jobFailedLate = "FailedAfterComplete"
)

func init() { register("job.batch", jobRule) }

func jobRule(Options) Rule {
	return Rule{Apply: applyJob, Clear: clearJob, Result: jobResult}
}

// Finished reports whether the object is a Job that has ended, so that its status needs no more evidence.
func Finished(object *unstructured.Unstructured) bool {
	_, complete := trueCondition(object, jobComplete)
	_, failed := trueCondition(object, jobFailed)
	return object.GroupVersionKind() == gvk(kinds.Job) && (complete || failed)
}

func jobResult(raw []byte) ([]byte, error) {
	status, err := kinds.ParseJobStatus(raw)
	if err != nil {
		return nil, err
	}
	return encode(status), nil
}

func applyJob(object *unstructured.Unstructured, in Input) (out Outcome) {
	if !managed(object) {
		out.warn("NotManaged", "Nothing is written, because another controller owns this Job's status: create the Job with spec.managedBy: %s. "+
			"That needs Kubernetes 1.32 or later: an older API server drops the field silently.", jobManager)
		return out
	}
	t := totalJob(object, in, &out)
	// The API server lets neither of these fall.
	setCount(object, max(t.succeeded, get[int64](object, "status", "succeeded")), "status", "succeeded")
	setCount(object, max(t.failed, get[int64](object, "status", "failed")), "status", "failed")
	if len(t.starts) > 0 && !JobTimed(object) {
		startJob(object, slices.MinFunc(t.starts, time.Time.Compare))
	}

	_, wasComplete := trueCondition(object, jobComplete)
	oldMessage, wasFailed := trueCondition(object, jobFailed)
	if !wasComplete && !wasFailed {
		showSkipped(object, in)
	}
	switch {
	case wasComplete:
		// Complete cannot be taken back.
		if out.Faults = keepFailures(knownFailures(in), t.failures); len(t.failures) > 0 {
			message := failureMessage(out.Faults)
			setFinalCondition(object, jobFailedLate, "JobFailed", message, in.Now)
			out.warn(jobFailedLate, "%s. The Job had completed by then: to wait for every program, name their sources in the annotation %s.",
				message, v1alpha1.SourcesAnnotation)
		}
	case failedReason(object) == batchv1.JobReasonDeadlineExceeded:
		out.Faults = knownFailures(in) // reports after the deadline change only the counts
	case wasFailed || len(t.failures) > 0:
		known := knownFailures(in)
		if known.Count() == 0 {
			known = migrateJobFailures(oldMessage)
		}
		out.Faults = keepFailures(known, t.failures)
		endJob(object, failedInterim, jobFailed, cmp.Or(failedReason(object), t.reason, "JobFailed"), cmp.Or(failureMessage(out.Faults), oldMessage), in.Now)
	case len(in.Devices) > 0 && len(t.waiting) == 0 && in.NotSent == nil && !in.CutOff:
		startJob(object, in.Now)
		started, _ := time.Parse(time.RFC3339, get[string](object, "status", "startTime"))
		set(object, timestamp(slices.MaxFunc(append(t.completions, started), time.Time.Compare)), "status", "completionTime")
		endJob(object, completeInterim, jobComplete, "Completed", "Every assigned device has completed"+clause("skipped", in.Skipped), in.Now)
	case in.PastDeadline && !in.CutOff:
		out.Faults = missedDeadline(t.waiting)
		message := "Job was active longer than specified deadline: " + t.waitingCondition(in).message
		endJob(object, failedInterim, jobFailed, batchv1.JobReasonDeadlineExceeded, message, in.Now)
	default:
		waiting, active, terminating := t.waitingCondition(in), t.active, int64(0)
		if suspended(object) {
			waiting.message, active, terminating = "The Job is suspended. "+waiting.message, 0, t.active
		}
		setCount(object, active, "status", "active")
		setCount(object, terminating, "status", "terminating")
		setCondition(object, waiting, in.Now)
		out.Faults = listFaults(t.waiting, in)
		return out
	}
	out.FaultsAreFinal = true
	return out
}

func showSkipped(object *unstructured.Unstructured, in Input) {
	if len(in.Skipped) == 0 {
		removeCondition(object, jobSkipped)
		return
	}
	setFinalCondition(object, jobSkipped, "SkippedByOperator", "The Job goes on without "+Enumerate(in.Skipped), in.Now)
}

func (t jobTotals) waitingCondition(in Input) condition {
	c := condition{kind: jobWaiting, status: true, reason: "DevicesNotComplete", updateField: "lastProbeTime"}
	c.message = fmt.Sprintf("%d of %d devices have completed", len(in.Devices)-len(t.waiting), len(in.Devices)) + faultClause("waiting for", t.waiting)
	if in.NotSent != nil {
		c.reason, c.message = in.NotSent.Reason, in.NotSent.Message
	}
	return c.withEvidence(in)
}

func endJob(object *unstructured.Unstructured, interim, end, reason, message string, now time.Time) {
	clearJob(object, nil)
	startJob(object, now) // the API server accepts no finished Job without a startTime
	setFinalCondition(object, interim, reason, message, now)
	setFinalCondition(object, end, reason, message, now)
}

// setFinalCondition sets a true condition whose times stay, even if its message grows later.
func setFinalCondition(object *unstructured.Unstructured, kind, reason, message string, now time.Time) {
	if conditions, i := findCondition(object, kind); i >= 0 && stringField(conditions[i], "status") == "True" {
		now, _ = time.Parse(time.RFC3339, stringField(conditions[i], "lastTransitionTime"))
	}
	setCondition(object, condition{kind: kind, status: true, reason: reason, message: message, updateField: "lastProbeTime"}, now)
}

// clearJob removes only the running state. The API server does not let the rest be removed.
func clearJob(object *unstructured.Unstructured, _ []string) {
	if managed(object) {
		remove(object, "status", "active")
		remove(object, "status", "terminating")
		removeCondition(object, jobWaiting)
	}
}

func managed(object *unstructured.Unstructured) bool {
	return get[string](object, "spec", "managedBy") == jobManager
}
