package kinds

import (
	"cmp"
	"fmt"
	"time"

	"github.com/outvane/outvane/topics"
)

// The conditions with which a Job ends.
const (
	JobComplete = "Complete"
	JobFailed   = "Failed"
)

// JobStatus is the part of a Job's status on a device that the rule uses.
type JobStatus struct {
	Active         float64        `json:"active,omitempty"`
	Succeeded      float64        `json:"succeeded,omitempty"`
	Failed         float64        `json:"failed,omitempty"`
	StartTime      string         `json:"startTime,omitempty"`
	CompletionTime string         `json:"completionTime,omitempty"`
	Conditions     []JobCondition `json:"conditions,omitempty"` // after parsing, at most one: Complete or Failed

	// Started and Completed are StartTime and CompletionTime, parsed, or zero.
	Started   time.Time `json:"-"`
	Completed time.Time `json:"-"`
}

// JobCondition is one condition of a [JobStatus].
type JobCondition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Ended reports whether the Job has ended with the given condition, [JobComplete] or [JobFailed].
func (s JobStatus) Ended(how string) bool {
	return len(s.Conditions) > 0 && s.Conditions[0].Type == how
}

func checkJob(r topics.ReportBody) error {
	_, err := ParseJobStatus(r.Status)
	return err
}

// ParseJobStatus reads the status of a report about a Job.
func ParseJobStatus(raw []byte) (s JobStatus, err error) {
	if err := decode("status", raw, &s); err != nil {
		return s, err
	}
	var startErr, completionErr, endErr error
	s.Started, startErr = parseTime("status.startTime", s.StartTime)
	s.Completed, completionErr = parseTime("status.completionTime", s.CompletionTime)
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
func jobEnd(conditions []JobCondition) (end []JobCondition, err error) {
	for _, c := range conditions {
		if c.Type != JobComplete && c.Type != JobFailed || c.Status == "False" || c.Status == "Unknown" {
			continue
		}
		if c.Status != "True" {
			return nil, fmt.Errorf(`status.conditions.status: found %.40q for %s: use "True", "False" or "Unknown"`, c.Status, c.Type)
		}
		if end == nil || c.Type == JobFailed {
			c.Reason, c.Message = Clip(c.Reason, MaxQuoteBytes), Clip(c.Message, MaxQuoteBytes)
			end = []JobCondition{c}
		}
	}
	return end, nil
}
