package uplink

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/tally"
	"github.com/outvane/outvane/topics"
)

// reports are the latest of each local program. The maps are by [topics.Report.Key].
type reports struct {
	// latest are as the programs left them. sendable are those that the bridge may be sent, since their status is on the disk.
	latest, sendable map[string]*report
	// These are on their way from latest to sendable.
	uncommitted, inCommit map[string]*report
	incompleteUntil       commitNumber
	// These spare each tick a look at every report. None lapses or revives before expiryDue, and none has sendable totals unless totalsLimited.
	expiryDue     time.Duration
	totalsLimited bool

	// sampled has the metrics of the last sample, and sinceSample what has been reported after it.
	sampled     map[string]map[string]float64
	sinceSample map[string]*extremes

	fetched map[string]fetch
	waiting map[waiter]int
	outgoing
}

func newReports() reports {
	return reports{
		latest: map[string]*report{}, sendable: map[string]*report{}, uncommitted: map[string]*report{},
		sinceSample: map[string]*extremes{}, fetched: map[string]fetch{}, waiting: map[waiter]int{}, outgoing: newOutgoing(),
	}
}

// report is also the stored form. Its ttl is the one that the program gave, and its counters are totals.
type report struct {
	topics.Report
	// Made is when the program last reported. The disk has it as of the last write of the report.
	Made   time.Time     `json:"made"`
	BootID string        `json:"bootId"`
	MadeAt time.Duration `json:"madeAtNanos"` // since that boot
	// Gone is true if only the withdrawal is left.
	Gone bool `json:"gone,omitempty"`
	// NoGeneration is true if the report said [NoGeneration].
	NoGeneration bool `json:"noGeneration,omitempty"`
	// Delivered is true once the report has ended and a bridge has been told so.
	Delivered bool `json:"delivered,omitempty"`
	// MayLag is true if the bridge may have been sent higher totals than the stored ones.
	MayLag bool `json:"mayLag,omitempty"`

	lapsed       bool // as of the last tick
	totalsMayLag bool // its totals were read from the disk with MayLag
	// sendableTotals, unless nil, are the totals that travel in place of the latest.
	sendableTotals *tally.Reading
	// commit is the one that stores the report as it was last saved, and statusCommit the one that stores its status.
	commit, statusCommit commitNumber
	hasNewNumbers        bool // since it was saved
	removed              bool
	// metricsSetAt has the metrics that were set before MadeAt, and that patches have kept since.
	metricsSetAt map[string]time.Duration
}

func reportKey(object topics.ObjectRef, source string) string {
	return topics.Report{Object: object, Source: source}.Key()
}

// Report takes what edit makes of the source's previous report on the object, and returns once its
// status is stored. The previous report comes without its counters, which carry on by themselves.
func (u *Uplink) Report(object topics.ObjectRef, source string, edit func(previous topics.ReportBody) topics.ReportBody) error {
	return u.durablyFor(object, func() (commitNumber, error) {
		if err := u.editReport(u.newReport(object, source), edit, nil); err != nil {
			return 0, err
		}
		return u.reports.latest[reportKey(object, source)].statusCommit, nil
	})
}

// editReport fills in the next report. If counted is not nil, it takes the place of the report's counters.
func (u *Uplink) editReport(next *report, edit func(topics.ReportBody) topics.ReportBody, counted *tally.Reading) error {
	old := u.reports.latest[next.Key()]
	next.UID = cmp.Or(next.UID, u.subjectUID(next.Report, old))
	var previous report
	if old != nil {
		if next.Withdrawal = old.Withdrawal; old.UID == next.UID {
			previous = *old
		}
	}
	body := previous.ReportBody
	body.Counters = nil
	next.ReportBody = edit(body)
	if next.ObservedGeneration == NoGeneration {
		next.ObservedGeneration, next.NoGeneration = 0, true
	}
	next.ObservedGeneration = u.generation(next)
	if err := next.Validate(); err != nil {
		return err
	}
	if err := u.count(next, previous, counted); err != nil {
		return err
	}
	if err := u.checkSize(next.Report); err != nil {
		return err
	}
	if old == nil {
		if err := u.makeRoom(); err != nil {
			return err
		}
	}
	u.noteValues(next)
	switch {
	case old == nil || !sameStatus(old, next):
		u.putReport(*next)
	case reflect.DeepEqual(old.Report, next.Report):
		u.renew(old)
	default:
		u.putNumbers(next, old)
	}
	return nil
}

func (u *Uplink) newReport(object topics.ObjectRef, source string) *report {
	return &report{Report: topics.Report{Object: object, Source: source}, Made: u.opts.Clock.Now().UTC(), BootID: u.bootID(), MadeAt: u.now()}
}

// count turns the program's counters into totals, which go on from the previous report's.
func (u *Uplink) count(r *report, previous report, counted *tally.Reading) error {
	var reading tally.Reading
	switch {
	case previous.totalsMayLag && len(r.Counters) > 0:
		reading = tally.Start(u.newID())
	case previous.Tally != nil:
		reading, r.totalsMayLag = tally.Reading{Tally: *previous.Tally, Totals: previous.Counters}, previous.totalsMayLag
	case len(previous.Counters)+len(r.Counters) == 0:
		return nil
	default:
		reading, _ = tally.Start(u.newID()).Add(previous.Counters)
	}
	next, all := reading.Add(r.Counters)
	if counted != nil {
		next, all = reading.Join(*counted)
	}
	if !all {
		return fmt.Errorf("%w: counters: with its earlier ones, the source would have over %d: withdraw its report, or use another source", ErrTooMany, kinds.MaxEntries)
	}
	r.Counters, r.Tally = next.Totals, &next.Tally
	return nil
}

func (u *Uplink) checkSize(r topics.Report) error {
	body, err := topics.Encode(topics.Report{ReportBody: r.ReportBody})
	if err != nil {
		return err
	}
	// The margin is for the generation, and for numbers that are spelled longer than the program did.
	if len(body) > u.opts.MaxReportBytes+512 {
		return fmt.Errorf("%w: the report takes %d bytes, and the limit is %d", ErrTooLarge, len(body), u.opts.MaxReportBytes)
	}
	// This margin is for the topic, the uid and the ttl.
	payload, err := topics.Encode(r)
	if len(payload) > u.opts.MaxMessageBytes-2<<10 {
		return fmt.Errorf("%w: the report takes %d bytes, and the limit is %d", ErrTooLarge, len(payload), u.opts.MaxMessageBytes-2<<10)
	}
	return err
}

// Withdraw takes back a source's report, and with it its totals and its result.
func (u *Uplink) Withdraw(object topics.ObjectRef, source string) error {
	return u.durablyFor(object, func() (commitNumber, error) {
		err := u.withdraw(object, source)
		key := reportKey(object, source)
		if r := cmp.Or(u.reports.uncommitted[key], u.reports.inCommit[key]); r != nil {
			return r.commit, err
		}
		return 0, err
	})
}

func (u *Uplink) withdraw(object topics.ObjectRef, source string) error {
	gone := u.newReport(object, source)
	old := u.reports.latest[gone.Key()]
	_, assigned := u.assignments.Get(object.String())
	assigned = assigned || u.disk.unread
	switch {
	case old != nil && old.Gone, old == nil && !assigned:
		return nil
	case old != nil && !assigned && old.UID == "" && old.Withdrawal == "":
		u.removeReport(*old) // it never counted
		return nil
	case old == nil:
		// The bridge may have totals from before the device was wiped.
		if err := u.makeRoom(); err != nil {
			return err
		}
	}
	gone.Gone, gone.Withdrawal = true, u.newID()
	u.putReport(*gone)
	return nil
}

// EachReported calls visit, with the lock held, with the object of each report.
func (u *Uplink) EachReported(visit func(topics.ObjectRef)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, r := range u.reports.latest {
		if !r.Gone {
			visit(r.Object)
		}
	}
}

// isAssigned reports whether the device holds the very object that the report is about.
func (u *Uplink) isAssigned(r *report) bool {
	a, assigned := u.assignments.Get(r.Object.String())
	return assigned && a.uid == r.UID
}

// sortedReports returns the latest, without the withdrawn.
func (u *Uplink) sortedReports() []*report {
	return slices.DeleteFunc(u.latestReports(), func(r *report) bool { return r.Gone })
}

// reportsOn is [Uplink.sortedReports] for one object.
func (u *Uplink) reportsOn(object topics.ObjectRef) (on []*report) {
	for _, r := range u.reports.latest {
		if r.Object == object && !r.Gone {
			on = append(on, r)
		}
	}
	slices.SortFunc(on, func(a, b *report) int { return cmp.Compare(a.Source, b.Source) })
	return on
}

func (u *Uplink) latestReports() []*report { return sortedValues(u.reports.latest) }

// sendableReports returns all that the bridge may be sent, withdrawals too.
func (u *Uplink) sendableReports() []*report { return sortedValues(u.reports.sendable) }

func sortedValues[V any](byKey map[string]V) []V {
	sorted := make([]V, 0, len(byKey))
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		sorted = append(sorted, byKey[key])
	}
	return sorted
}
