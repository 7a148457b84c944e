package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/internal/protocol/tally"
	"github.com/outvane/outvane/topics"
)

// checkpointWait is how long after the bridge's start samples wait for the cluster. Then they go on without their counters.
const checkpointWait = time.Minute

// WithTotals returns a record whose counters are the totals that statuses show. A sample has only those of one
// tally, and a crash or a wipe of its device begins another. Counters whose earlier tallies are unknown are left
// out, or a total would fall. If the bridge is about to learn them, the sample is also marked as partial.
func (f *Fleet) WithTotals(record history.Record) history.Record {
	if record.Sample == nil || !slices.ContainsFunc(record.Sample.Reports, func(v topics.ReportValues) bool { return v.Tally != nil }) {
		return record
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.totals == nil {
		return record
	}
	sample, d := *record.Sample, f.devices[record.Device]
	sample.Reports, record.Sample = slices.Clone(sample.Reports), &sample
	for i := range sample.Reports {
		v := &sample.Reports[i]
		switch m := f.assigned[record.Device][v.Object]; {
		case v.Tally == nil, f.assigning && m == nil:
		case !f.assigning:
			v.Counters, sample.Partial = nil, sample.Partial || f.opts.Now().Sub(f.path.started) < checkpointWait
		case d == nil:
			v.Counters = nil
		case !d.reports.complete && !d.reports.counts.has(*v):
			// The checkpoint alone may be behind what history has.
			v.Counters, sample.Partial = nil, sample.Partial || d.Liveness != Online || f.opts.Now().Sub(d.reports.incompleteSince) < d.Timeout()+liveness.ReconnectGrace
		default:
			v.Counters = f.totals(d.Name, v.Object, m.uid, f.countSampled(d, *v, m.uid), v)
		}
	}
	return record
}

func (c *counts) has(v topics.ReportValues) bool {
	one := c.byKey[v.Key()]
	return one != nil && slices.ContainsFunc(one.Tallies, func(t Tally) bool { return t.ID == v.Tally.ID })
}

// countSampled raises the latest tally to a sample's totals, which can be ahead of
// the report's. Otherwise a crash just then would leave history above all that follows.
func (f *Fleet) countSampled(d *device, v topics.ReportValues, uid string) Count {
	c := d.reports.counts.byKey[v.Key()]
	if c == nil {
		return Count{Source: v.Source}
	}
	if last := len(c.Tallies) - 1; c.uid == uid && last >= 0 && c.Tallies[last].ID == v.Tally.ID {
		latest, sampled := c.Tallies[last], tally.Reading{Tally: topics.Tally{Last: v.Tally.Last}, Totals: maps.Clone(v.Counters)}
		// Only the report tells a new counter's first value.
		maps.DeleteFunc(sampled.Totals, func(name string, total float64) bool {
			known, found := latest.Totals[name]
			return !found || total <= known
		})
		if len(sampled.Totals) > 0 {
			// Earlier callers of DeviceReports share the old list.
			c.Tallies = append(c.Tallies[:last:last], Tally{Reading: latest.Merge(sampled)})
			f.objectChanged(d, v.Object)
		}
	}
	return c.on(uid)
}
