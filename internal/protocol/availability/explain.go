package availability

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// explainWorkers is how many queries run side by side.
	explainWorkers = 4
	// An outage's samples are first looked for within margin of its ends, and then further and further out, up to maxMargin.
	margin    = 5 * time.Minute
	maxMargin = 14 * 24 * time.Hour
	// longOutage is the length past which an outage's middle samples are read only if those at its ends do not explain it.
	longOutage = time.Hour
)

// Explain finds the causes of the devices' longest outages. Each takes a few queries, so it stops
// at limit outages, and returns how many it has left unexplained.
func Explain(ctx context.Context, q Querier, r Request, devices []*Device, limit int) (left int, err error) {
	type job struct {
		device string
		*Outage
	}
	var jobs []job
	for _, d := range devices {
		for i := range d.Outages {
			jobs = append(jobs, job{d.Name, &d.Outages[i]})
		}
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Compare(b.Down, a.Down) })
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(explainWorkers)
	for _, j := range jobs[:min(limit, len(jobs))] {
		workers.Go(func() error {
			reader := sampleReader{q: q, fleet: r.Fleet, device: j.device, now: r.Now, samples: map[int64]*sample{}}
			return reader.explain(ctx, j.Outage)
		})
	}
	return max(0, len(jobs)-limit), workers.Wait()
}

const (
	sequenceMetric = "outvane_device_sample_sequence"
	producedMetric = "outvane_device_records_produced_total"
	uptimeMetric   = "outvane_device_uptime_seconds"
)

// sampleReader gathers the samples around one outage.
type sampleReader struct {
	q             Querier
	fleet, device string
	now           time.Time
	samples       map[int64]*sample
}

func (r *sampleReader) explain(ctx context.Context, o *Outage) error {
	samples, err := r.around(ctx, o.Period)
	if err != nil {
		return err
	}
	p := Period{o.Start.Add(-margin), o.End.Add(margin)}
	if before, after := edges(samples, o.Period); before >= 0 && after < len(samples) {
		p = Period{samples[before].time.Add(-margin), samples[after].time.Add(margin)}
	}
	events, err := Events(ctx, r.q, r.fleet, r.device, p)
	if err != nil {
		return err
	}
	o.By, o.Evidence = downtimeByCause(o, samples, events), evidence(o.Period, events)
	return nil
}

// around returns the samples that tell what went on in a period, with one on each side of it if there is any.
func (r *sampleReader) around(ctx context.Context, p Period) ([]sample, error) {
	middle := Period{p.Start.Add(margin), p.End.Add(-margin)}
	first := []Period{{p.Start.Add(-margin), p.End.Add(margin)}}
	if p.Duration() > longOutage {
		first = []Period{{p.Start.Add(-margin), middle.Start}, {middle.End, p.End.Add(margin)}}
	}
	samples, err := r.read(ctx, first...)
	for near := margin; err == nil && near < maxMargin; near *= 8 {
		var further []Period
		before, after := edges(samples, p)
		if before < 0 {
			further = append(further, Period{p.Start.Add(-8 * near), p.Start.Add(-near)})
		}
		if after == len(samples) {
			further = append(further, Period{p.End.Add(near), p.End.Add(8 * near)})
		}
		if further == nil {
			break
		}
		samples, err = r.read(ctx, further...)
	}
	if err != nil || p.Duration() <= longOutage || ranThroughout(samples, p) {
		return samples, err
	}
	return r.read(ctx, middle)
}

// read adds the samples of some periods, and returns all that it has, oldest first.
func (r *sampleReader) read(ctx context.Context, periods ...Period) (all []sample, err error) {
	selector := Select(r.fleet, sequenceMetric, producedMetric, uptimeMetric).With("device", r.device)
	for _, p := range periods {
		if err := Raw(ctx, r.q, selector, p.Within(Period{p.Start, r.now.Add(time.Minute)}), r.add); err != nil {
			return nil, err
		}
	}
	for _, millis := range slices.Sorted(maps.Keys(r.samples)) {
		if s := r.samples[millis]; s.seq > 0 {
			all = append(all, *s)
		}
	}
	return all, nil
}

func (r *sampleReader) add(series Series) error {
	for _, p := range series.Points {
		s := r.samples[p.Millis]
		if s == nil {
			s = &sample{time: p.Time(), uptime: math.NaN()}
			r.samples[p.Millis] = s
		}
		switch series.Labels["__name__"] {
		case sequenceMetric:
			s.seq = p.Value
		case producedMetric:
			s.produced = p.Value
		case uptimeMetric:
			s.uptime = p.Value
		}
	}
	return nil
}
