package fleetseries

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/times"
)

// maxLookback is how far back a bridge looks for the previous bridge's points.
const maxLookback = 5 * 365 * 24 * time.Hour

// Stored is a store that the bridge can read.
type Stored interface {
	storage.Queryable
	// Err is not nil while the store takes no writes, as when it is opening.
	Err() error
}

// endLeftoverSeries writes the stale markers that a killed bridge did not. It runs before all other writes, so that the markers are in time order.
func (r *Recorder) endLeftoverSeries(ctx context.Context, started time.Time) {
	for tick := time.Tick(fleet.TickPeriod / 5); r.o.Stored.Err() != nil; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
	markers, err := missingStaleMarkers(ctx, r.o.Stored, r.o.Fleet, started)
	if err = errors.Join(err, r.o.Writer.Write(ctx, markers)); err != nil && ctx.Err() == nil {
		r.o.Log.Warn().Err(err).Msg("some series that the previous bridge did not end get no stale marker")
	}
}

// missingStaleMarkers returns the stale markers that the last bridge would have written, had it not been killed.
func missingStaleMarkers(ctx context.Context, stored storage.Queryable, fleetName string, now time.Time) (markers []series.Point, err error) {
	var killed time.Time
	for back := time.Hour; killed.IsZero() && err == nil; back *= 8 {
		if back > maxLookback {
			return nil, nil
		}
		err = lastPoints(ctx, stored, fleetName, &recordingMetric, now.Add(-back), now, func(p series.Point) { killed = p.Time })
	}
	for _, m := range gaugeMetrics {
		// A refresh is written before the point of recordingMetric that covers it, so it can be newer than killed.
		err = errors.Join(err, lastPoints(ctx, stored, fleetName, m, killed.Add(-2*refreshPeriod), now, func(p series.Point) {
			if !series.IsStale(p.Value) {
				p.Value, p.Time = series.Stale(), times.Later(p.Time, killed).Add(time.Millisecond)
				markers = append(markers, p)
			}
		}))
	}
	return markers, err
}

// lastPoints visits the last point that each series of a metric has in a period.
func lastPoints(ctx context.Context, stored storage.Queryable, fleetName string, m *series.Metric, from, to time.Time, visit func(series.Point)) error {
	querier, err := stored.Querier(from.UnixMilli(), to.UnixMilli())
	if err != nil {
		return err
	}
	defer querier.Close()
	set := querier.Select(ctx, false, nil, labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, m.Name), labels.MustNewMatcher(labels.MatchEqual, "fleet", fleetName))
	var points chunkenc.Iterator
	for set.Next() {
		p, millis := series.Point{Metric: m}, int64(0)
		for points = set.At().Iterator(points); points.Next() == chunkenc.ValFloat; {
			millis, p.Value = points.At()
		}
		set.At().Labels().Range(func(l labels.Label) {
			if l.Name != model.MetricNameLabel {
				p.Labels = append(p.Labels, series.Label{Name: l.Name, Value: l.Value})
			}
		})
		if p.Time = time.UnixMilli(millis); millis != 0 && points.Err() == nil {
			visit(p)
		}
	}
	return set.Err()
}
