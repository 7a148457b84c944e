package uplink

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/outvane/outvane/internal/protocol/tally"
	"github.com/outvane/outvane/topics"
)

// ErrNoReport means that a source has no report on an object.
var ErrNoReport = errors.New("source: has no report on this object")

// ReportOf returns a source's report as its program left it. So its counters are the latest values, and not the totals.
func (u *Uplink) ReportOf(object topics.ObjectRef, source string) (body topics.ReportBody, expired bool, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	r := u.reports.latest[reportKey(object, source)]
	switch {
	case r == nil && u.disk.unread:
		return body, false, fmt.Errorf("the report is %w", ErrUnread)
	case r == nil || r.Gone:
		return body, false, ErrNoReport
	}
	if body = r.ReportBody; r.Tally != nil {
		body.Counters = tally.Clone(r.Counters)
		maps.Copy(body.Counters, r.Tally.Last)
	}
	return body, u.hasEnded(r), nil
}

// Patch is [Uplink.Report] for a change to what still counts of the previous report, so that it revives nothing.
// Of the metrics it renews only those that it names, or a script that has died would seem to go on reporting.
func (u *Uplink) Patch(object topics.ObjectRef, source string, metrics []string, merge func(previous topics.ReportBody) (topics.ReportBody, error)) error {
	return u.durablyFor(object, func() (commitNumber, error) {
		if u.disk.unread {
			return 0, fmt.Errorf("the report is %w", ErrUnread)
		}
		next := u.newReport(object, source)
		old := u.reports.latest[next.Key()]
		previous, setAt := topics.ReportBody{}, map[string]time.Duration{}
		if old != nil && old.UID == u.subjectUID(next.Report, old) {
			previous, setAt = u.standing(old)
		}
		body, err := merge(previous)
		if err != nil {
			return 0, err
		}
		if err := u.editReport(next, func(topics.ReportBody) topics.ReportBody { return body }, nil); err != nil {
			return 0, err
		}
		for _, name := range metrics {
			delete(setAt, name)
		}
		latest := u.reports.latest[next.Key()]
		latest.metricsSetAt = setAt
		return latest.statusCommit, nil
	})
}

// standing returns what still counts of a report, but for its counters, and when each metric was last set.
func (u *Uplink) standing(r *report) (body topics.ReportBody, setAt map[string]time.Duration) {
	if u.hasEnded(r) {
		return body, nil
	}
	body, setAt = r.ReportBody, map[string]time.Duration{}
	if body.Metrics, body.Counters = nil, nil; r.NoGeneration {
		body.ObservedGeneration = NoGeneration
	}
	lifetime := ReportLifetime
	if r.TTLSeconds != nil {
		lifetime = time.Duration(*r.TTLSeconds * float64(time.Second))
	}
	for name, value := range r.Metrics {
		at, earlier := r.metricsSetAt[name]
		if u.isAwaited(r) {
			at = u.now()
		} else if !earlier {
			at = r.MadeAt
		}
		if u.now()-at < lifetime && !u.hasLapsed(r) {
			if body.Metrics == nil {
				body.Metrics = map[string]float64{}
			}
			body.Metrics[name], setAt[name] = value, at
		}
	}
	return body, setAt
}
