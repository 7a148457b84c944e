package fleet

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/decode"
	"github.com/outvane/outvane/internal/protocol/digestset"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

// DeviceReports is what one device says of one object.
type DeviceReports struct {
	// Reports are sorted by source.
	Reports []Report
	// Counts are sorted by source. A source may have one and no report.
	Counts []Count
	// Settled is false while the device is expected to send its reports soon, as after the
	// bridge's start. An aggregate made without it would be partial.
	Settled bool
	// Complete is true if the device is live and all its reports are here.
	Complete bool
}

// Report is one source's latest. Its maps and bytes are shared, and never change.
type Report struct {
	topics.Report
	// Fresh is false once the device is stale or the ttl has passed.
	Fresh bool
	// Changed is when the bridge first heard this content.
	Changed time.Time
	// Refused, if set, says why the report has no body.
	Refused string

	expires time.Time
	expired bool
}

// reports is all that one device holds.
type reports struct {
	digestset.Set[*Report]
	deviceDigest    *topics.Digest // what the device last said that the set's digest is
	complete        bool           // the digests have agreed since the device was last stale
	settled         bool
	incompleteSince time.Time // since when a live device's reports have been incomplete
	differsSince    time.Time // since when the digests have differed
	agreedAt        time.Time // when they last agreed
	counts          counts
}

// DeviceReports returns a device's reports on the object with this uid.
func (f *Fleet) DeviceReports(device string, object topics.ObjectRef, uid string) DeviceReports {
	f.mu.Lock()
	defer f.mu.Unlock()
	d := f.devices[device]
	if d == nil {
		return DeviceReports{Settled: true}
	}
	h := DeviceReports{Settled: d.reports.settled || d.Liveness.Stale(), Complete: d.reports.complete, Counts: d.reports.counts.about(object, uid)}
	for r := range d.reports.Values() {
		if r.Object == object && r.UID == uid {
			report := *r
			report.Fresh = d.reports.complete && !r.expired
			h.Reports = append(h.Reports, report)
		}
	}
	slices.SortFunc(h.Reports, func(a, b Report) int { return cmp.Compare(a.Source, b.Source) })
	return h
}

// Newest yields each live device's newest sample, with the reports that count.
func (f *Fleet) Newest() iter.Seq[history.Record] {
	return func(yield func(history.Record) bool) {
		for d := range f.Devices() {
			record := history.Record{Device: d.Name, Sample: d.Sample}
			f.mu.Lock()
			if d := f.devices[d.Name]; d != nil {
				record.Reports = f.reportsForHistory(d)
			}
			f.mu.Unlock()
			if d.Sample != nil && !yield(f.WithTotals(record)) {
				return
			}
		}
	}
}

// reportsForHistory returns the reports on objects that the device is assigned, with their totals as counters.
// Of an expired report it gives only the totals, and only if the fresh reports leave room.
func (f *Fleet) reportsForHistory(d *device) (counting []topics.Report) {
	var expired []topics.Report
	room := topics.MaxReportValues
	for _, r := range d.reports.All() {
		m := f.assigned[d.Name][r.Object]
		if m == nil || m.uid != r.UID || !d.reports.complete || r.Refused != "" {
			continue
		}
		report := r.Report
		if report.Counters = f.totalsOf(d, report); !r.expired {
			counting, room = append(counting, report), room-len(report.Counters)-len(report.Metrics)
		} else if len(report.Counters) > 0 {
			report.ReportBody = topics.ReportBody{Counters: report.Counters}
			expired = append(expired, report)
		}
	}
	for _, report := range expired {
		if room -= len(report.Counters); room >= 0 {
			counting = append(counting, report)
		}
	}
	return counting
}

func (f *Fleet) receiveReport(d *device, payload []byte, now time.Time) (metrics.Refusal, error) {
	var r topics.Report
	err := decode.Unmarshal(payload, &r)
	if err == nil && r.Index == nil && r.Part == nil && r.Receipt == nil {
		err = topics.Report{Object: r.Object, Source: r.Source, UID: r.UID, Withdrawal: r.Withdrawal}.Validate()
	}
	if err != nil {
		d.reports.Refuse(topics.DigestOf(payload))
		return metrics.Malformed, err
	}
	f.markAlive(d, "", now)
	_, held := d.reports.Get(r.Key())
	switch {
	case r.Part != nil:
		return f.receivePart(d, *r.Part, now)
	case r.Receipt != nil:
		f.receiveReceipt(d, *r.Receipt, now)
	case r.Index != nil:
		d.reports.deviceDigest = &r.Index.Digest
		f.removeReports(d, d.reports.BeginResend(*r.Index)...)
	case r.Withdrawn:
		f.countWithdrawal(d, r, now)
		f.removeReports(d, r.Key())
	case !held && d.reports.Len() >= f.opts.Limits.Reports:
		d.reports.Refuse(topics.DigestOf(payload))
		return metrics.TooManyReports, fmt.Errorf("the device has over %d reports: raise --max-reports", f.opts.Limits.Reports)
	default:
		return f.putReport(d, r, payload, now)
	}
	return "", nil
}

// envelopeBytes is room for what the agent adds to a report's body.
const envelopeBytes = 2 << 10

// oversized leaves the tally out of account, as the agent does.
func oversized(r topics.Report, payload []byte, limit int64) bool {
	over := int64(len(payload)) - limit - envelopeBytes
	return over > 0 && over > int64(len(encode(topics.Report{Tally: r.Tally})))
}

func (f *Fleet) putReport(d *device, r topics.Report, payload []byte, now time.Time) (metrics.Refusal, error) {
	reason, err := metrics.Malformed, r.Validate()
	if limits := f.opts.Limits; oversized(r, payload, limits.ReportBytes) {
		reason, err = metrics.TooLarge, fmt.Errorf("%d bytes is over the bridge's --max-report-bytes", len(payload))
	} else if input.JSONDepth(payload) > limits.ReportDepth+1 { // a Sedna worker's message gains a level
		reason, err = metrics.TooLarge, fmt.Errorf("it nests deeper than the bridge's --max-report-depth, %d", limits.ReportDepth)
	}
	next := &Report{Report: r, Changed: now}
	if err != nil {
		next.ReportBody, next.Tally, next.Refused = topics.ReportBody{}, nil, err.Error()
	} else if r.TTLSeconds != nil {
		next.expires = now.Add(time.Duration(*r.TTLSeconds * float64(time.Second)))
		next.expired, next.TTLSeconds = *r.TTLSeconds == 0, nil
		f.scheduleCheck(d, next.expires)
	}
	old, held := d.reports.Get(r.Key())
	same := held && old.Refused == next.Refused && reflect.DeepEqual(old.Report, next.Report)
	if same {
		next.Changed = old.Changed
	}
	d.reports.Put(r.Key(), next, payload)
	f.countWithdrawal(d, next.Report, now)
	f.count(d, next.Report, now)
	if !same || old.expired != next.expired {
		f.objectChanged(d, r.Object)
	}
	return reason, err
}

func (f *Fleet) removeReports(d *device, keys ...string) {
	for _, key := range keys {
		if r, held := d.reports.Get(key); held {
			d.reports.Remove(key)
			f.objectChanged(d, r.Object)
		}
	}
}

// checkReports marks a device's reports as complete once their digest is the one that the device gave.
func (f *Fleet) checkReports(d *device) {
	r := &d.reports
	f.removeReports(d, r.Outdated()...)
	if d.Liveness != Online || r.deviceDigest == nil || *r.deviceDigest != r.Digest() {
		return
	}
	r.deviceDigest, r.differsSince, r.agreedAt = nil, time.Time{}, f.opts.Now()
	if !r.complete {
		r.complete, r.settled = true, true
		f.reportsChanged(d)
	}
}

// reportsDiffer notes that the digests differ. If that lasts, the reports count as incomplete, since what is missing may say that one has expired.
func (f *Fleet) reportsDiffer(d *device, now time.Time) {
	switch r := &d.reports; {
	case r.differsSince.IsZero():
		r.differsSince = now
	case r.complete && now.Sub(r.differsSince) > d.Timeout()+liveness.ReconnectGrace:
		r.complete = false
		f.reportsChanged(d)
	}
}

func (f *Fleet) expireReports(d *device, asOf time.Time) {
	// One device that never gets its reports through must not hold up the others' totals.
	if d.Liveness == Online && !d.reports.settled && asOf.Sub(d.reports.incompleteSince) > d.Timeout()+liveness.ReconnectGrace {
		d.reports.settled = true
		f.reportsChanged(d)
	}
	for r := range d.reports.Values() {
		switch {
		case r.expired || r.expires.IsZero():
		case asOf.After(r.expires):
			r.expired = true
			f.objectChanged(d, r.Object)
		default:
			f.scheduleCheck(d, r.expires)
		}
	}
}
