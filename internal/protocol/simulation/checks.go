package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// convergeWithin allows for the longest backoff, and for giving up records that the broker does not carry.
const convergeWithin = 30 * time.Minute

// converge waits until the bridge and the devices agree on everything.
func (w *world) converge() {
	deadline := w.now + convergeWithin
	for w.failure == "" {
		w.advance(2*time.Second + w.upTo(time.Second))
		difference := ""
		for _, d := range w.devices {
			if text := d.difference(); text != "" {
				difference = d.name + ": " + text
			}
		}
		if difference == "" {
			w.tracef("converged")
			return
		}
		if w.now > deadline {
			w.failf("no convergence: %s", difference)
		}
	}
}

func (d *device) difference() string {
	t, s := d.w.bridge.term, d.w.bridge.shown[d.name]
	if t == nil || !t.synced || !t.CanAggregate() {
		return "the bridge cannot aggregate"
	}
	if d.agent == nil {
		for _, o := range d.w.objects {
			if o.devices[d.name] && slices.ContainsFunc(s.reports[o.ref].Reports, func(r fleet.Report) bool { return r.Fresh }) {
				return "it is dead, and has a fresh report"
			}
		}
		if !s.liveness.Stale() || s.liveness == fleet.Unreachable {
			return "it is dead, and not shown so"
		}
		return ""
	}
	switch counts := d.agent.store.Counts(); {
	case s.liveness != fleet.Online || s.sampleMadeAt < max(d.w.calmAt, d.faultEnds):
		return "it is not shown as live"
	case d.hasBacklog() || d.agent.Health().DiskError != nil:
		return fmt.Sprintf("its buffer has %+v", counts)
	case s.state != d.stateNumber:
		return "its state is old"
	}
	for _, o := range d.w.objects {
		uid, generation := d.assignedVersion(o.ref)
		switch {
		case !o.devices[d.name] && uid != 0:
			return fmt.Sprintf("it still has %v", o.ref)
		case !o.devices[d.name]:
		case uid != o.uid || generation != o.generation:
			return fmt.Sprintf("it has %v at uid %d and generation %d", o.ref, uid, generation)
		default:
			if text := d.reportDifference(o, s.reports[o.ref]); text != "" {
				return fmt.Sprintf("on %v, %s", o.ref, text)
			}
		}
	}
	return ""
}

// hasBacklog reports whether records are pending, other than those in flight or waiting for the next send interval.
func (d *device) hasBacklog() bool {
	a := d.agent
	if a.store.Writing() {
		// No record can be read just now, and acks count late. Only a slow disk is never idle, if each record needs a batch.
		recent := uint64((2*d.writeTime+d.options.SendInterval)/d.options.Interval) + 1
		batched := d.options.SendInterval > 0 || d.w.now-d.w.sink.lastPartial[d.name] < 2*d.options.Interval
		return d.writeTime < time.Second || !batched || a.store.Counts().Pending > recent+d.hugeEvents
	}
	for oldest := range a.store.Pending() {
		return oldest.RunID != a.runID || a.made[oldest.Seq-1] < max(d.w.calmAt, d.w.now-d.options.SendInterval-time.Second)
	}
	if d.w.broker.packetLimit > 0 {
		return a.store.Counts().Pending > d.hugeEvents+d.samplesOverTheLimit() // they wait for a higher limit
	}
	return a.store.Counts().Pending > 0
}

func (d *device) reportDifference(o *object, reports fleet.DeviceReports) string {
	onDevice, onBridge := map[string]bool{}, map[string]bool{} // whether each source is fresh
	for _, r := range d.agent.Status().Reports {
		if r.Object == o.ref {
			onDevice[r.Source] = !r.Expired
		}
	}
	for _, r := range reports.Reports {
		onBridge[r.Source] = r.Fresh
		if said, ok := d.lastReports[reportKey{o.ref, r.Source}]; ok && !said.couldBe(int(r.Metrics["number"])) {
			return fmt.Sprintf("the bridge has report %v, and the last one made was %+v", r.Metrics["number"], said)
		}
	}
	for _, source := range sources {
		p := d.program(reportKey{o.ref, source})
		if total := o.status.totals[totalKey{d.name, source}]; d.w.cluster != nil && o == d.w.objects[0] && !p.inexact && total != p.total {
			return fmt.Sprintf("the total of %s is %v, and should be %v", source, total, p.total)
		}
		_, held := onDevice[source]
		// Only a new uid removes a report that nobody withdrew.
		if said, ok := d.lastReports[reportKey{o.ref, source}]; ok && !said.withdrawn && !held && o.uid == 1 {
			return fmt.Sprintf("report %d is gone", said.number)
		}
	}
	if !reports.Complete || !reports.Settled || !maps.Equal(onDevice, onBridge) {
		return fmt.Sprintf("the device has %v and the bridge %v (complete: %v)", onDevice, onBridge, reports.Complete)
	}
	return ""
}

// checkQuiet shows that the digests are equal: nothing is asked for or sent again, and only samples and acks flow.
func (w *world) checkQuiet() {
	var heartbeat time.Duration
	for _, d := range w.devices {
		heartbeat = max(heartbeat, d.options.HeartbeatPeriod())
	}
	// Equal content can still have different digests, which takes one more resend.
	var noise string
	for range 3 {
		clear(w.broker.published)
		w.advance(2 * heartbeat)
		if noise = w.unexpectedTraffic(2 * heartbeat); noise == "" {
			return
		}
	}
	w.failf("no quiet after convergence: %s", noise)
}

func (w *world) unexpectedTraffic(span time.Duration) string {
	for _, name := range slices.Sorted(maps.Keys(w.broker.published)) {
		topic, err := topics.Parse(name)
		if err != nil {
			continue // a probe
		}
		o := w.devices[slices.IndexFunc(w.devices, func(d *device) bool { return d.name == topic.Device })].options
		samples := int(span/o.Interval) + 1
		allowed := map[topics.Kind]int{topics.KindSample: int(span/o.HeartbeatPeriod()) + 1, topics.KindAck: samples + 1}
		if o.SendInterval > 0 {
			allowed[topics.KindBacklog] = samples
		}
		if w.sink.lastPartial[topic.Device] > w.now-2*span { // each such heartbeat comes again in a batch
			allowed[topics.KindBacklog], allowed[topics.KindAck] = samples, 2*samples+1
		}
		if n := w.broker.published[name]; n > allowed[topic.Kind] {
			return fmt.Sprintf("%d messages on %s", n, name)
		}
	}
	return ""
}

// checkCountsAfterRestart compares the records that a run made with the counts that the next run finds on the disk.
func (d *device) checkCountsAfterRestart(a *agent, found topics.BufferCounts) {
	w := d.w
	a.counted = found.Produced - a.before
	if found.Produced < a.before || a.counted > uint64(len(a.made)) || a.clean && a.counted != uint64(len(a.made)) {
		w.failf("%s: run %s began at %d records and made %d, and the counts say %+v", d.name, a.runID, a.before, len(a.made), found)
		return
	}
	var overdue []string
	for i := a.counted; i < uint64(len(a.made)); i++ {
		id := recordID{a.runID, i + 1}
		if _, stored := w.sink.stored[id]; !stored && !w.sink.rejected[id] && a.ended-a.made[i] > d.options.CommitInterval+2*d.writeTime {
			overdue = append(overdue, fmt.Sprint(id))
		}
	}
	// Records that were dropped since the last commit are also missing from the counts, and are allowed for.
	if !a.diskFailed && uint64(len(overdue)) > a.dropped-found.Dropped {
		w.failf("%s: a crash took records older than the commit interval: %s", d.name, strings.Join(overdue, " "))
	}
}

// checkCounts shows that what is counted as acked is in the sink, and that each drop had its cause.
func (d *device) checkCounts() {
	w := d.w
	if w.failure != "" {
		return
	}
	counts := d.agent.store.Counts()
	d.agent.counted = counts.Produced - d.agent.before
	var stored, rejected uint64
	for _, a := range d.runs {
		for seq := range a.counted {
			id := recordID{a.runID, seq + 1}
			if _, ok := w.sink.stored[id]; ok {
				stored++
			}
			if w.sink.rejected[id] {
				rejected++
			}
		}
	}
	if stored < counts.Acked {
		w.failf("%s: the sink has %d records, and the counts say %+v", d.name, stored, counts)
	}

	allowed := map[topics.DropReason]uint64{topics.DropRejected: rejected}
	if d.buffer.MaxBytes > 0 {
		allowed[topics.DropBufferFull] = counts.Produced
		if d.diskFailed || d.writeTime > 0 { // memory is bounded during a write too
			allowed[topics.DropDiskFailed] = counts.Produced
		}
	}
	var sum uint64
	for _, reason := range slices.Sorted(maps.Keys(counts.DroppedBy)) {
		n := counts.DroppedBy[reason]
		if sum += n; n > allowed[reason] {
			w.failf("%s: %d records were dropped as %s, with cause for %d", d.name, n, reason, allowed[reason])
		}
	}
	if sum != counts.Dropped {
		w.failf("%s: the drops do not add up: %+v", d.name, counts)
	}
}
