package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// jobManager is the spec.managedBy that makes the Job controller stand aside.
const jobManager = "outvane.dev/bridge"

// The two ends of a Job. The API server takes each only with its herald, and
// lets none of the four be withdrawn.
const (
	jobComplete, completeHerald = "Complete", "SuccessCriteriaMet"
	jobFailed, failedHerald     = "Failed", "FailureTarget"
)

// jobStatus is the part of a Job's status on a device that the rule uses.
type jobStatus struct {
	Active         float64        `json:"active,omitempty"`
	Succeeded      float64        `json:"succeeded,omitempty"`
	Failed         float64        `json:"failed,omitempty"`
	StartTime      string         `json:"startTime,omitempty"`
	CompletionTime string         `json:"completionTime,omitempty"`
	Conditions     []jobCondition `json:"conditions,omitempty"` // once parsed, only the end, if it has come

	started, completed time.Time
}

type jobCondition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

func (s jobStatus) ended(how string) bool {
	return len(s.Conditions) > 0 && s.Conditions[0].Type == how
}

func job() Rule {
	return Rule{
		Kind:   schema.GroupVersionKind{Group: "batch", Version: "v1", Kind: "Job"},
		Apply:  applyJob,
		Clear:  clearJob,
		Result: jobResult,
	}
}

func jobResult(raw []byte) ([]byte, error) {
	status, err := parseJobStatus(raw)
	if err != nil {
		return nil, err
	}
	return encode(status), nil
}

func parseJobStatus(raw []byte) (s jobStatus, err error) {
	if err := decode("status", raw, &s); err != nil {
		return s, err
	}
	var startErr, completionErr, endErr error
	s.started, startErr = parseTime("status.startTime", s.StartTime)
	s.completed, completionErr = parseTime("status.completionTime", s.CompletionTime)
	s.Conditions, endErr = jobEnd(s.Conditions)
	return s, cmp.Or(checkCount("status.active", s.Active), checkCount("status.succeeded", s.Succeeded),
		checkCount("status.failed", s.Failed), startErr, completionErr, endErr)
}

func parseTime(field, value string) (time.Time, error) {
	if value == "" {
		return time.Time{}, nil
	}
	t, err := time.Parse(time.RFC3339, value)
	if err != nil || len(value) > len(time.RFC3339Nano) {
		return t, fmt.Errorf("%s: found %.40q: use a time such as 2026-01-02T15:04:05Z", field, value)
	}
	return t, nil
}

// jobEnd keeps the one condition that says how the Job ended. Failure wins.
func jobEnd(conditions []jobCondition) (end []jobCondition, err error) {
	for _, c := range conditions {
		if c.Type != jobComplete && c.Type != jobFailed || c.Status == "False" || c.Status == "Unknown" {
			continue
		}
		if c.Status != "True" {
			return nil, fmt.Errorf(`status.conditions.status: found %.40q for %s: use "True", "False" or "Unknown"`, c.Status, c.Type)
		}
		if end == nil || c.Type == jobFailed {
			c.Reason, c.Message = clip(c.Reason, maxQuoteBytes), clip(c.Message, maxQuoteBytes)
			end = []jobCondition{c}
		}
	}
	return end, nil
}

// jobTotals is what all of a Job's devices say.
type jobTotals struct {
	active, succeeded, failed int64
	completeDevices           int
	failedDevices             []string
	firstFailure              string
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
	for i, device := range readAll(in, out, func(r Report) (jobStatus, error) { return parseJobStatus(r.Status) }) {
		// Completion cannot be undone, so a source that is unreadable holds it back.
		complete := len(device.reports) > 0 && len(device.reports) == len(in.Devices[i].Reports)
		failed := false
		for _, r := range device.reports {
			status := r.value
			if r.Fresh && len(status.Conditions) == 0 {
				t.active = addCount(t.active, status.Active)
			}
			t.succeeded, t.failed = addCount(t.succeeded, status.Succeeded), addCount(t.failed, status.Failed)
			t.starts, t.completions = append(t.starts, plausible(status.started)), append(t.completions, plausible(status.completed))
			complete = complete && status.ended(jobComplete)
			if status.ended(jobFailed) {
				failed = true
				if why := cmp.Or(status.Conditions[0].Message, status.Conditions[0].Reason); t.firstFailure == "" && why != "" {
					t.firstFailure = "; " + device.name + " says: " + why
				}
			}
		}
		if complete {
			t.completeDevices++
		}
		if failed {
			t.failedDevices = append(t.failedDevices, device.name)
		}
	}
	return t
}

func applyJob(object *unstructured.Unstructured, in Input) (out Outcome) {
	if !managed(object) {
		out.warn("NotManaged", "Nothing is written, because another controller owns this Job's status: create the Job with spec.managedBy: %s", jobManager)
		return out
	}
	t := totalJob(object, in, &out)
	// The API server lets neither of these fall.
	setCount(object, max(t.succeeded, get[int64](object, "status", "succeeded")), "status", "succeeded")
	setCount(object, max(t.failed, get[int64](object, "status", "failed")), "status", "failed")
	if get[string](object, "status", "startTime") == "" && len(t.starts) > 0 {
		set(object, timestamp(slices.MinFunc(t.starts, time.Time.Compare)), "status", "startTime")
	}

	_, wasComplete := trueCondition(object, jobComplete)
	oldFailure, wasFailed := trueCondition(object, jobFailed)
	switch {
	case wasComplete:
	case wasFailed || len(t.failedDevices) > 0:
		endJob(object, failedHerald, jobFailed, "JobFailed", t.failure(oldFailure), in.Now)
	case len(in.Devices) > 0 && t.completeDevices == len(in.Devices):
		started, _ := time.Parse(time.RFC3339, get[string](object, "status", "startTime"))
		set(object, timestamp(slices.MaxFunc(append(t.completions, started), time.Time.Compare)), "status", "completionTime")
		endJob(object, completeHerald, jobComplete, "Completed", "Every assigned device has completed", in.Now)
	default:
		setCount(object, t.active, "status", "active")
	}
	return out
}

// failure names the failed devices. It keeps the old message if that named
// others too, which have since withdrawn or been unassigned.
func (t jobTotals) failure(old string) string {
	const opening = "Failed on %d of the devices: "
	headline := fmt.Sprintf(opening, len(t.failedDevices)) + enumerate(t.failedDevices)
	var before int
	_, _ = fmt.Sscanf(old, opening, &before) // another writer's message counts as none
	if oldHeadline, _, _ := strings.Cut(old, ";"); len(t.failedDevices) <= before && headline != oldHeadline {
		return old
	}
	return headline + t.firstFailure
}

func endJob(object *unstructured.Unstructured, herald, end, reason, message string, now time.Time) {
	remove(object, "status", "active")
	for _, kind := range []string{herald, end} {
		c := condition{kind: kind, status: true, reason: reason, message: message, updateField: "lastProbeTime"}
		// A message that grows later moves no time.
		if conditions, i := findCondition(object, kind); i >= 0 && text(conditions[i], "status") == "True" {
			now, _ = time.Parse(time.RFC3339, text(conditions[i], "lastTransitionTime"))
		}
		setCondition(object, c, now)
	}
}

// clearJob can take back only what says "now". The API server holds on to the rest.
func clearJob(object *unstructured.Unstructured, _ []string) {
	if managed(object) {
		remove(object, "status", "active")
	}
}

func managed(object *unstructured.Unstructured) bool {
	return get[string](object, "spec", "managedBy") == jobManager
}
