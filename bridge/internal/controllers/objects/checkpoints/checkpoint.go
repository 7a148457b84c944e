// Package checkpoints works out the saved part of a device's reports on one object: its counter totals and
// Job results. They are removed only when a program withdraws its report. All the functions are pure.
package checkpoints

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

// Checkpoint holds the saved totals and result of each source. The maps and slices in its values are shared, and never modified.
type Checkpoint map[string]v1alpha1.SourceCheckpoint

// In returns the checkpoint that a record holds. The record may be nil.
func In(record *v1alpha1.EdgeReport) Checkpoint {
	saved := Checkpoint{}
	if record != nil {
		for _, s := range record.Spec.Sources {
			saved[s.Source] = s
		}
	}
	return saved
}

// Sources is the inverse of [In].
func (c Checkpoint) Sources() (sorted []v1alpha1.SourceCheckpoint) {
	for _, source := range slices.Sorted(maps.Keys(c)) {
		sorted = append(sorted, c[source])
	}
	return sorted
}

// Advance returns what the checkpoint should become. A report that is absent or unreadable leaves its source's entry as it was.
func (c Checkpoint) Advance(rule rules.Rule, device string, reported fleet.DeviceReports) (next Checkpoint, unreadable []rules.Warning) {
	next = Checkpoint{}
	maps.Copy(next, c)
	leftOut := func(source string, why error) {
		if why != nil {
			unreadable = append(unreadable, rules.Warning{
				Reason:  "UnreadableReport",
				Message: fmt.Sprintf("Left out the report of device %s, source %s: %v", device, source, why),
			})
		}
	}
	var revision int64
	for _, s := range c {
		revision = max(revision, s.Revision)
	}
	for _, count := range reported.Counts {
		s, err := Add(c[count.Source], count)
		if !maps.Equal(s.Counters, c[count.Source].Counters) {
			s.Revision = revision + 1
		}
		next[count.Source] = s
		leftOut(count.Source, err)
	}
	for _, r := range reported.Reports {
		s := next[r.Source]
		s.Source = r.Source
		switch {
		case r.Refused != "":
			leftOut(r.Source, errors.New(r.Refused))
		case r.Tally == nil && len(r.Counters) > kinds.MaxEntries:
			leftOut(r.Source, errTooManyCounters) // the bridge counts for this source, and has taken only the first MaxEntries
		}
		// A report with no status does not erase a saved result.
		if r.Refused == "" && rule.Result != nil && (r.Status != nil || s.Status == nil) {
			result, err := rule.Result(r.Status)
			if leftOut(r.Source, err); err == nil {
				s.Status = &runtime.RawExtension{Raw: result}
			}
		}
		next[r.Source] = s
	}
	maps.DeleteFunc(next, func(_ string, s v1alpha1.SourceCheckpoint) bool { return s.Status == nil && len(s.Counters) == 0 })
	for _, source := range next.bound(c, reported) {
		leftOut(source, errTooManySources)
	}
	return next, unreadable
}

// Change is how one checkpoint differs from the next.
type Change int

// The values of Change.
const (
	Unchanged Change = iota
	CountersOnly
	Urgent // a result or a withdrawal
)

// ChangeTo says how soon next should be saved.
func (c Checkpoint) ChangeTo(next Checkpoint) (change Change) {
	for source, s := range c {
		if after, kept := next[source]; !kept || after.Withdrawal != s.Withdrawal {
			return Urgent
		}
	}
	for source, s := range next {
		if !sameResult(c[source], s) {
			return Urgent
		}
		// A new tally that changes no total need not be saved: adding it again gives the same result.
		if !maps.Equal(c[source].Counters, s.Counters) || !maps.Equal(c[source].Last, s.Last) {
			change = CountersOnly
		}
	}
	return change
}

func resultIn(s v1alpha1.SourceCheckpoint) []byte {
	if s.Status == nil {
		return nil
	}
	return s.Status.Raw
}

// sameResult compares the decoded JSON, since the API server sorts keys.
func sameResult(a, b v1alpha1.SourceCheckpoint) bool {
	var x, y any
	return bytes.Equal(resultIn(a), resultIn(b)) ||
		json.Unmarshal(resultIn(a), &x) == nil && json.Unmarshal(resultIn(b), &y) == nil && reflect.DeepEqual(x, y)
}

// Reports returns what a rule may see of a device: its current state from its
// fresh reports, and its totals and results from the checkpoint alone.
func (c Checkpoint) Reports(rule rules.Rule, reported fleet.DeviceReports) []rules.Report {
	bySource := map[string]rules.Report{}
	for _, r := range reported.Reports {
		report := rules.Report{Fresh: r.Fresh && r.Refused == "", Changed: r.Changed}
		report.Expired = !report.Fresh && (len(r.Status) > 0 || r.Refused != "")
		if report.Fresh {
			report.ReportBody, report.Counters = r.ReportBody, nil
		}
		if rule.Result != nil {
			report.Status = nil
		}
		bySource[r.Source] = report
	}
	for source, s := range c {
		report := bySource[source]
		if report.Counters = s.Counters; rule.Result != nil {
			report.Status = resultIn(s)
		}
		bySource[source] = report
	}
	var reports []rules.Report
	for source, report := range bySource {
		report.Source = source
		reports = append(reports, report)
	}
	slices.SortFunc(reports, func(a, b rules.Report) int { return cmp.Compare(a.Source, b.Source) })
	return reports
}
