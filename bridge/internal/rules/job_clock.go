package rules

import (
	"math"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/internal/kinds"
)

const jobSuspended = string(batchv1.JobSuspended)

func isManagedJob(object *unstructured.Unstructured) bool {
	return managed(object) && object.GroupVersionKind() == gvk(kinds.Job)
}

func suspended(job *unstructured.Unstructured) bool { return get[bool](job, "spec", "suspend") }

// JobStopped reports whether the object is a Job that no device is to run, since it is suspended or has finished.
func JobStopped(object *unstructured.Unstructured) bool {
	return isManagedJob(object) && (suspended(object) || Finished(object))
}

// JobTimed reports whether the object is a Job whose startTime is set by [SetJobClock]: one that has
// a deadline, or is or was suspended. Any other Job starts at its first report.
func JobTimed(object *unstructured.Unstructured) bool {
	if !isManagedJob(object) {
		return false
	}
	_, i := findCondition(object, jobSuspended)
	return i >= 0 || suspended(object) || get[any](object, "spec", "activeDeadlineSeconds") != nil
}

// JobDeadline returns when a running Job fails. It is zero for any other object.
func JobDeadline(object *unstructured.Unstructured) time.Time {
	seconds, limited := get[any](object, "spec", "activeDeadlineSeconds").(int64)
	if !limited || seconds > math.MaxInt64/int64(time.Second) || !isManagedJob(object) || JobStopped(object) {
		return time.Time{}
	}
	started, err := time.Parse(time.RFC3339, get[string](object, "status", "startTime"))
	if err != nil {
		return time.Time{}
	}
	return started.Add(time.Duration(seconds) * time.Second)
}

// SetJobClock writes the part of a [JobTimed] Job's status that rests on no report: Suspended
// and startTime. The time towards the deadline starts only once the Job can be sent.
func SetJobClock(job *unstructured.Unstructured, canSend bool, now time.Time) {
	if Finished(job) {
		return
	}
	c := condition{kind: jobSuspended, updateField: "lastProbeTime"}
	if suspended(job) {
		c.status, c.reason, c.message = true, "JobSuspended", "Job suspended"
		setCondition(job, c, now)
		// Kubernetes' Job controller resets startTime on resume, but some API servers let it change only while the Job is suspended.
		remove(job, "status", "startTime")
		return
	}
	if _, was := trueCondition(job, jobSuspended); was {
		c.reason, c.message = "JobResumed", "Job resumed"
		setCondition(job, c, now)
	}
	if canSend {
		startJob(job, now)
	}
}

func startJob(job *unstructured.Unstructured, at time.Time) {
	if get[string](job, "status", "startTime") == "" {
		set(job, timestamp(at), "status", "startTime")
	}
}
