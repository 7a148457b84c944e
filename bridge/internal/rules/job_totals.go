package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/kinds/placement"
)

// jobTotals is what all of a Job's devices say.
type jobTotals struct {
	active, succeeded, failed int64
	// waiting are the devices that have not completed, and failures those on which a source has failed.
	waiting, failures []fault
	// reason is set if a device is past the backoffLimit.
	reason string
	// starts and completions have one time for each report.
	starts, completions []time.Time
}

func totalJob(object *unstructured.Unstructured, in Input, out *Outcome) (t jobTotals) {
	// A time that cannot be true comes from a wrong clock, and could make
	// ttlSecondsAfterFinished delete the Job at once, or never.
	created := object.GetCreationTimestamp().Time
	plausible := func(at time.Time) time.Time {
		if at.IsZero() || at.Before(created) || at.After(in.Now) {
			return in.Now
		}
		return at
	}
	required, deadline := requiredSources(object), JobDeadline(object)
	limit, limited := get[any](object, "spec", "backoffLimit").(int64)
	_, wasComplete := trueCondition(object, jobComplete)
	for i, device := range readAll(in, out, func(r Report) (kinds.JobStatus, error) { return kinds.ParseJobStatus(r.Status) }) {
		var completed []string
		var tries int64
		failed, late, cause := false, false, ""
		for _, r := range device.reports {
			status := r.value
			if r.Fresh && !in.CutOff && len(status.Conditions) == 0 {
				t.active = addCount(t.active, status.Active)
			}
			t.succeeded, t.failed = addCount(t.succeeded, status.Succeeded), addCount(t.failed, status.Failed)
			tries = addCount(tries, status.Failed)
			t.starts, t.completions = append(t.starts, plausible(status.Started)), append(t.completions, plausible(status.Completed))
			if status.Ended(kinds.JobComplete) {
				completed = append(completed, r.Source)
				late = late || !deadline.IsZero() && status.Completed.After(deadline) && !status.Completed.After(in.Now)
			}
			if status.Ended(kinds.JobFailed) {
				failed = true
				cause = cmp.Or(cause, status.Conditions[0].Message, status.Conditions[0].Reason)
			}
		}
		incomplete := whyIncomplete(in.Devices[i], required, completed)
		if late {
			incomplete = newFault(device.name, v1alpha1.FaultInProgress, "completed too late")
		}
		t.waiting = appendFault(t.waiting, incomplete)
		if limited && tries > limit && !wasComplete {
			failed, t.reason = true, batchv1.JobReasonBackoffLimitExceeded
			cause = cmp.Or(cause, fmt.Sprintf("%d failed, and backoffLimit is %d", tries, limit))
		}
		if failed {
			t.failures = append(t.failures, newFault(device.name, v1alpha1.FaultFailed, cause))
		}
	}
	return t
}

func requiredSources(job *unstructured.Unstructured) []string {
	return placement.Split(job.GetAnnotations()[v1alpha1.SourcesAnnotation])
}

// JobCompletedOn reports whether these reports of one device complete the Job there.
func JobCompletedOn(job *unstructured.Unstructured, reports []Report) bool {
	var completed []string
	for _, r := range reports {
		if status, err := kinds.ParseJobStatus(r.Status); err == nil && status.Ended(kinds.JobComplete) {
			completed = append(completed, r.Source)
		}
	}
	return whyIncomplete(Device{Reports: reports}, requiredSources(job), completed) == fault{}
}

// whyIncomplete is zero for a device on which the Job has completed. Completion cannot
// be undone, so a source whose report is unreadable counts as unfinished.
func whyIncomplete(device Device, required, completed []string) fault {
	unfinished := slices.Clone(required)
	for _, r := range device.Reports {
		unfinished = append(unfinished, r.Source)
	}
	unfinished = slices.DeleteFunc(unfinished, func(source string) bool { return slices.Contains(completed, source) })
	slices.Sort(unfinished)
	switch {
	case len(unfinished) == 0 && len(completed) > 0:
		return fault{}
	case device.Stale:
		return newFault(device.Name, v1alpha1.FaultStale, "stale")
	case len(unfinished) == 0:
		return newFault(device.Name, v1alpha1.FaultNoReport, "no report")
	}
	return newFault(device.Name, v1alpha1.FaultInProgress, "source "+strings.Join(slices.Compact(unfinished), ", "))
}
