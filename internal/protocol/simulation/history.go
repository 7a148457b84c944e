package simulation

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// This file holds the invariant on programs' values in history: no total falls there either.

// HistoryFell is in the message of a failure of that invariant.
const HistoryFell = "a total fell in history"

// scrapingSample is too large for a heartbeat under the broker's packet limit, and packs well.
func scrapingSample() (s topics.Sample) {
	m := topics.ScrapedMetric{Labels: []string{"path"}}
	for i := range 12 {
		m.Series = append(m.Series, []string{"/a/rather/long/path/to/one/of/the/pages/" + strconv.Itoa(i), "1"})
	}
	s.Scrapes = []topics.Scrape{{Job: "app", Up: new(true), Metrics: map[string]topics.ScrapedMetric{"requests": m}}}
	return s
}

func (w *world) totals(device string, ref topics.ObjectRef, _ string, count fleet.Count, asOf *topics.ReportValues) map[string]float64 {
	o := w.objects[slices.IndexFunc(w.objects, func(o *object) bool { return o.ref == ref })]
	return o.status.service.Totals(device, count, asOf)
}

// keepTotals notes a sample's totals for the steady object, at their true time, once the cluster has a total to continue from.
func (s *sink) keepTotals(record history.Record) {
	if record.Sample == nil || s.w.cluster == nil {
		return
	}
	for _, v := range record.Sample.Reports {
		key, steady := totalKey{record.Device, v.Source}, s.w.objects[0]
		if total, found := v.Counters[Counter]; found && v.Object == steady.ref && steady.status.totals[key] > 0 {
			if s.totals[key] == nil {
				s.totals[key] = map[time.Duration]float64{}
			}
			s.totals[key][s.trueTime(record.Stamp()).Sub(epoch)] = total
		}
	}
}

// checkHistory fails if a total falls in history. It skips a source that has been withdrawn, and a device whose disk has failed.
func (d *device) checkHistory() {
	for _, source := range sources {
		points, highest := d.w.sink.totals[totalKey{d.name, source}], 0.0
		if d.diskFailed || d.program(reportKey{d.w.objects[0].ref, source}).everWithdrawn {
			continue
		}
		for _, at := range slices.Sorted(maps.Keys(points)) {
			if points[at] < highest {
				d.w.failf("%s: that of %s on %s went from %v to %v at %v", HistoryFell, source, d.name, highest, points[at], at)
			}
			highest = points[at]
		}
	}
}

// samplesOverTheLimit counts the deferred samples with programs' values, if any deferred record is over
// the broker's limit. The uplink seldom retries then, so samples that only come near the limit wait too.
func (d *device) samplesOverTheLimit() (n uint64) {
	over := false
	for record := range d.agent.store.PendingIn(d.agent.store.Deferred()) {
		over = over || len(record.Payload) > d.w.broker.packetLimit
		if s, _, _ := topics.ParseRecord(record.Payload); s != nil && len(s.Reports)+len(s.Scrapes) > 0 {
			n++
		}
	}
	if !over {
		return 0
	}
	return n
}
