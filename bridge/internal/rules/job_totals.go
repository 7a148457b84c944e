package rules

import (
	"cmp"
	"slices"
	"strings"
	"time"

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
	required := placement.Split(object.GetAnnotations()[v1alpha1.SourcesAnnotation])
	for i, device := range readAll(in, out, func(r Report) (kinds.JobStatus, error) { return kinds.ParseJobStatus(r.Status) }) {
		var completed []string
		failed, cause := false, ""
		for _, r := range device.reports {
			status := r.value
			if r.Fresh && !in.CutOff && len(status.Conditions) == 0 {
				t.active = addCount(t.active, status.Active)
			}
			t.succeeded, t.failed = addCount(t.succeeded, status.Succeeded), addCount(t.failed, status.Failed)
			t.starts, t.completions = append(t.starts, plausible(status.Started)), append(t.completions, plausible(status.Completed))
			if status.Ended(kinds.JobComplete) {
				completed = append(completed, r.Source)
			}
			if status.Ended(kinds.JobFailed) {
				failed = true
				cause = cmp.Or(cause, status.Conditions[0].Message, status.Conditions[0].Reason)
			}
		}
		t.waiting = appendFault(t.waiting, whyIncomplete(in.Devices[i], required, completed))
		if failed {
			t.failures = append(t.failures, newFault(device.name, v1alpha1.FaultFailed, cause))
		}
	}
	return t
}

// whyIncomplete is zero for a device on which the Job has completed. That
// cannot be undone, so a source that is unreadable holds it back too.
func whyIncomplete(device Device, required, completed []string) fault {
	open := slices.Clone(required)
	for _, r := range device.Reports {
		open = append(open, r.Source)
	}
	open = slices.DeleteFunc(open, func(source string) bool { return slices.Contains(completed, source) })
	slices.Sort(open)
	switch {
	case len(open) == 0 && len(completed) > 0:
		return fault{}
	case device.Stale:
		return newFault(device.Name, v1alpha1.FaultStale, "stale")
	case len(open) == 0:
		return newFault(device.Name, v1alpha1.FaultNoReport, "no report")
	}
	return newFault(device.Name, v1alpha1.FaultInProgress, "source "+strings.Join(slices.Compact(open), ", "))
}
