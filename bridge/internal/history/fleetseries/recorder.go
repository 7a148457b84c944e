// Package fleetseries writes the bridge's view of its fleet into history: whether each
// device is up, what it is, and the totals of each group.
package fleetseries

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/groups"
	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

const (
	// refreshPeriod is how often an unchanged series is written again, so that it stays within a query's lookback.
	refreshPeriod = time.Minute
	// restatePeriod is how often every device's state is written as a change, which bounds the harm if the store has lost one.
	restatePeriod = 6 * time.Hour
	// maxPause is the longest gap between two polls of the fleet. A longer one ends the recording, and its time counts as unknown.
	maxPause = 10 * time.Second
)

// Options configure a [Recorder].
type Options struct {
	Fleet  string
	Writer series.Writer
	// Stored reads what Writer has, and is nil for a store that the bridge cannot read.
	Stored Stored
	// Judged is [fleet.Fleet.AppendCurrentLiveness].
	Judged func([]fleet.CurrentLiveness) []fleet.CurrentLiveness
	// Remembered returns the last known state of a device that has not been heard, or nil.
	Remembered func(device string) *topics.State
	// Object returns a device's EdgeDevice, or nil. It and Groups are nil without a cluster.
	Object func(device string) *v1alpha1.EdgeDevice
	Groups func() []groups.Total
	// Gone is called for each device that leaves the fleet.
	Gone func(device string)
	Log  zerolog.Logger
}

// Recorder polls the fleet, and queues a point for each series that has changed or is due for a refresh.
type Recorder struct {
	o     Options
	queue *queue

	recording series.Point // its value is the Unix time at which the recording began, or zero between recordings
	polled    time.Time
	// When recordingMetric, the refreshes, every device's state and the groups were last written.
	recordingWritten, refreshed, restated, grouped time.Time

	devices map[string]*device
	groups  gauges
	judged  []fleet.CurrentLiveness // reused
}

// New returns a recorder, which does its work in [Recorder.Run].
func New(o Options) *Recorder {
	r := &Recorder{o: o, queue: newQueue(o.Writer, o.Log), devices: map[string]*device{}}
	r.recording = series.Point{Metric: &recordingMetric, Labels: series.NewLabels(series.Label{Name: "fleet", Value: o.Fleet})}
	return r
}

// Run writes until ctx ends, and then ends every series.
func (r *Recorder) Run(ctx context.Context) {
	var writer sync.WaitGroup
	defer writer.Wait()
	started := time.Now()
	writer.Go(func() {
		if r.o.Stored != nil {
			r.endLeftoverSeries(ctx, started)
		}
		r.queue.run(ctx)
	})
	for tick := time.Tick(fleet.TickPeriod); ; {
		select {
		case <-ctx.Done():
			r.end(!r.queue.takeOverflow())
			r.queue.close()
			return
		case <-tick:
			r.poll(time.Now())
		}
	}
}

// A batch gathers the points of one moment. Changes must be stored, and refreshes only repeat what is known.
type batch struct {
	at                 time.Time
	refresh, restate   bool
	changes, refreshes []series.Point
}

func (b *batch) change(p series.Point, value float64) {
	p.Time, p.Value = b.at, value
	b.changes = append(b.changes, p)
}

func (b *batch) repeat(p series.Point, value float64) {
	if b.refresh {
		p.Time, p.Value = b.at, value
		b.refreshes = append(b.refreshes, p)
	}
}

func (r *Recorder) poll(now time.Time) {
	now = now.Truncate(time.Millisecond) // this also strips the monotonic reading, so that a step of the wall clock is noticed
	switch pause := now.Sub(r.polled); {
	case pause >= 0 && pause <= time.Millisecond:
		return
	case r.queue.takeOverflow():
		r.end(false)
	case pause < 0 || pause > maxPause:
		r.end(true)
	}
	due := func(last time.Time, period time.Duration) bool {
		return !now.Truncate(period).Equal(last.Truncate(period))
	}
	b := &batch{at: now, refresh: due(r.refreshed, refreshPeriod)}
	b.restate = b.refresh && (r.queue.takeMayHaveLost() || due(r.restated, restatePeriod))
	if r.recording.Value == 0 {
		r.recording.Value, r.recordingWritten = float64(now.Unix()), time.Time{}
	}

	r.judged = r.o.Judged(r.judged[:0])
	for _, j := range r.judged {
		d := r.devices[j.Name]
		if d == nil {
			d = newDevice(r.o.Fleet, j.Name)
			d.state = stateOf(j.Earlier) // the store may still have this state, with no stale marker
			r.devices[j.Name] = d
		}
		d.seen = now
		d.writeState(b, stateOf(j.Liveness))
		d.writeInfo(b, r.sourceOf(j, d.source))
	}
	for name, d := range r.devices {
		if !d.seen.Equal(now) {
			d.end(b)
			delete(r.devices, name)
			r.o.Gone(name)
		}
	}
	r.addGroups(b)

	r.queue.add(b.refreshes, false)
	if len(b.changes) > 0 || due(r.recordingWritten, availability.RecordingPeriod) {
		b.change(r.recording, r.recording.Value)
		r.queue.add(b.changes, true)
		r.recordingWritten = now
	}
	if r.polled = now; b.refresh {
		r.refreshed = now
	}
	if b.restate {
		r.restated = now
	}
}

// end ends every series just after the last poll, and not at the present: that poll may be long ago, and another
// bridge may have taken over since. complete says that no change of this recording was dropped.
func (r *Recorder) end(complete bool) {
	if r.recording.Value == 0 {
		return
	}
	b := &batch{at: r.polled.Add(time.Millisecond)}
	for _, d := range r.devices {
		d.end(b)
	}
	r.groups.set(b, nil)
	if complete {
		b.change(r.recording, r.recording.Value)
	}
	r.queue.add(b.changes, true)
	r.recording.Value = 0
}

func (r *Recorder) sourceOf(j fleet.CurrentLiveness, before infoSource) infoSource {
	s := infoSource{state: j.State}
	if s.state == nil {
		s.state = cmp.Or(r.o.Remembered(j.Name), before.state)
	}
	if r.o.Object != nil {
		// With a cluster, labels come only from the EdgeDevice, so a device without one has no info.
		if s.object = r.o.Object(j.Name); s.object == nil {
			return infoSource{}
		}
	}
	return s
}
