// Package stale writes a stale marker where a device's series ends, so that queries
// do not go on showing its last value.
//
// A marker is only ever put at the time of a stored sample that lacks the series. So it stays correct whatever
// arrives later, and no point of the series can have that time. A device that goes silent gets no markers.
package stale

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

const (
	// maxSetBytes bounds the names of series that are kept for the whole fleet, compressed.
	maxSetBytes = 64 << 20
	// maxJobs bounds the scrape targets that are followed on one device.
	maxJobs     = 32
	logInterval = 10 * time.Minute
)

// Store is where both records and markers go.
type Store interface {
	history.Sink
	series.Writer
}

// Sink is a [history.Sink] that adds the markers to another.
type Sink struct {
	store      Store
	fleet      string
	maxDevices int
	now        func() time.Time
	log        zerolog.Logger

	failureLog, fullLog rate.Sometimes

	mu      sync.Mutex
	devices map[string]*device
	sets    sets
}

type device struct {
	// own tracks the series of the agent and of reports. jobs tracks those of each scrape target.
	own  sequence
	jobs map[string]*sequence
	// newest is the time of the newest sample that was offered to the store.
	newest time.Time
	// liveMetrics says that the device's reports have metrics which only live samples get.
	liveMetrics bool
}

// NewSink returns a sink that knows of no series yet.
func NewSink(store Store, fleet string, maxDevices int, now func() time.Time, log zerolog.Logger) *Sink {
	return &Sink{
		store: store, fleet: fleet, maxDevices: maxDevices, now: now, log: log, devices: map[string]*device{}, sets: newSets(maxSetBytes),
		failureLog: rate.Sometimes{Interval: logInterval}, fullLog: rate.Sometimes{Interval: logInterval},
	}
}

var buffers = sync.Pool{New: func() any { return new(series.Buffer) }}

// Store implements [history.Sink]. A marker that cannot be written holds back no record.
func (s *Sink) Store(ctx context.Context, records []history.Record) []history.Result {
	live := s.noteOffered(records)
	results := s.store.Store(ctx, records)
	var stored []int
	for i, r := range records {
		// The whole of a partial sample follows, with the same time.
		if results[i].Outcome == history.Stored && r.Sample != nil && !r.Sample.Partial {
			stored = append(stored, i)
		}
	}
	slices.SortStableFunc(stored, func(a, b int) int { return records[a].Sample.Time.Compare(records[b].Sample.Time) })
	var markers []series.Point
	buffer := buffers.Get().(*series.Buffer) //nolint:forcetypeassert // it holds nothing else
	for _, i := range stored {
		buffer.Reset()
		markers = s.observe(markers, records[i], buffer.Add(s.fleet, records[i]), live[i])
	}
	buffers.Put(buffer)
	if len(markers) > 0 {
		if err := s.store.Write(ctx, markers); err != nil && ctx.Err() == nil {
			s.failureLog.Do(func() { s.log.Warn().Err(err).Msg("some series that have ended got no stale marker") })
		}
	}
	return results
}

// Forget drops what is known of a device that has left the fleet.
func (s *Sink) Forget(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d := s.devices[name]; d != nil {
		d.own.clear(&s.sets)
		for _, job := range d.jobs {
			job.clear(&s.sets)
		}
		delete(s.devices, name)
	}
}

// noteOffered updates each device's entry, and returns for each record whether it is a live sample.
// Any other sample may have been stored before, with more report values.
func (s *Sink) noteOffered(records []history.Record) []bool {
	live, now := make([]bool, len(records)), s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, r := range records {
		if r.Sample == nil {
			continue
		}
		d := s.devices[r.Device]
		if d == nil && len(s.devices) >= s.maxDevices {
			continue
		} else if d == nil {
			d = &device{}
			s.devices[r.Device] = d
		}
		if at := r.Sample.Time; at.After(d.newest) {
			d.newest, live[i] = at, now.Sub(at) <= topics.MaxLiveAge+r.Sample.Delay()
		}
		d.liveMetrics = d.liveMetrics || slices.ContainsFunc(r.Reports, func(report topics.Report) bool {
			carried := func(v topics.ReportValues) bool { return v.Object == report.Object }
			return len(report.Metrics) > 0 && !slices.ContainsFunc(r.Sample.Reports, carried)
		})
	}
	return live
}

// observe appends the markers that one stored sample calls for.
func (s *Sink) observe(markers []series.Point, r history.Record, points []series.Point, live bool) []series.Point {
	own, scraped := split(points)
	stamp := r.Sample.Stamp
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.devices[r.Device]
	if d == nil {
		return markers
	}
	add := func(q *sequence, at time.Time, c contents) {
		ends, kept := q.add(&s.sets, newSpan(stamp, at, live), c)
		for _, e := range ends {
			if marker := series.FromKey(e.key); e.live || !d.onlyLive(marker.Name) {
				marker.Labels = append(marker.Labels, series.Label{Name: "device", Value: r.Device})
				slices.SortFunc(marker.Labels, func(a, b series.Label) int { return strings.Compare(a.Name, b.Name) })
				marker.Value, marker.Time = series.Stale(), time.UnixMilli(e.millis)
				markers = append(markers, marker)
			}
		}
		if !kept {
			s.fullLog.Do(func() {
				s.log.Warn().Str("device", r.Device).Msg("the fleet has too many different series to follow them all, so some get no stale marker when they end")
			})
		}
	}
	add(&d.own, stamp.Time, own)
	for name, job := range d.jobs {
		if !slices.ContainsFunc(r.Sample.Scrapes, func(scrape topics.Scrape) bool { return scrape.Job == name }) {
			add(job, stamp.Time, contents{})
		}
	}
	for _, scrape := range r.Sample.Scrapes {
		if c, found := scraped[scrape.Job]; found {
			add(d.job(&s.sets, scrape.Job), c.points[0].Time, c)
		}
	}
	return markers
}

// onlyLive reports whether a live sample can have series of this name that its buffered copy lacks.
func (d *device) onlyLive(name string) bool {
	return strings.HasPrefix(name, "outvane_device_report_") && (d.liveMetrics || name != "outvane_device_report_metric")
}

func (d *device) job(all *sets, name string) *sequence {
	if d.jobs[name] == nil {
		if len(d.jobs) >= maxJobs || d.jobs == nil {
			for _, job := range d.jobs {
				job.clear(all)
			}
			d.jobs = map[string]*sequence{}
		}
		d.jobs[name] = &sequence{}
	}
	return d.jobs[name]
}

// split divides a sample's points into the device's own and those of each scrape target. A target's points come later, and have their own time.
func split(points []series.Point) (own contents, scraped map[string]contents) {
	for len(points) > 0 {
		job, n := points[0].Label("job"), 1
		for n < len(points) && points[n].Label("job") == job {
			n++
		}
		if job == "" {
			own = newContents(slices.DeleteFunc(points[:n], series.EndedByEvent))
		} else {
			if scraped == nil {
				scraped = map[string]contents{}
			}
			scraped[job] = newContents(points[:n])
		}
		points = points[n:]
	}
	return own, scraped
}
