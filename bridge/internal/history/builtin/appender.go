package builtin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/metadata"
	"github.com/prometheus/prometheus/storage"

	"github.com/outvane/outvane/bridge/internal/history/series"
)

// Appender implements [storage.Appendable], for the bridge's own series. They count against no
// limit. A point for a time that its series already has is left out. Commit returns once all is synced.
func (s *Store) Appender(ctx context.Context) storage.Appender { return &appender{ctx: ctx, store: s} }

// appender holds its points until Commit, so that a slow caller delays no record.
type appender struct {
	ctx    context.Context //nolint:containedctx // the interface gives it no other way
	store  *Store
	points []point
}

// Write implements [series.Writer].
func (s *Store) Write(ctx context.Context, points []series.Point) error {
	a, b := appender{ctx: ctx, store: s}, batch{}
	oldest, _ := s.oldest()
	for _, p := range points {
		if !p.Time.Before(oldest) {
			a.points = append(a.points, point{series: b.build(p).Labels(), millis: p.Time.UnixMilli(), value: p.Value})
		}
	}
	refused, err := a.flush()
	if err == nil && refused != nil {
		return fmt.Errorf("%w: %w", series.ErrRefused, refused)
	}
	return err
}

func (a *appender) Append(_ storage.SeriesRef, names labels.Labels, millis int64, value float64) (storage.SeriesRef, error) {
	a.points = append(a.points, point{series: names, millis: millis, value: value})
	return 0, nil
}

func (a *appender) Rollback() error {
	a.points = nil
	return nil
}

func (a *appender) Commit() error { return errors.Join(a.flush()) }

// flush writes the points. It returns an error about a single point as refused, and an outage of the store as err.
func (a *appender) flush() (refused, err error) {
	points := a.points
	if a.points = nil; len(points) == 0 {
		return nil, nil
	}
	err = a.store.write(a.ctx, func(db *database) error {
		for part := range slices.Chunk(points, commitPoints) {
			if err := a.commit(db, part, &refused); err != nil {
				return err
			}
		}
		return nil
	})
	return refused, err
}

// commit writes the points that are in order, and then the late ones that the store does not have yet.
// An error about a single point goes to refused.
func (a *appender) commit(db *database, points []point, refused *error) error {
	var late []point
	err := a.store.commit(a.ctx, db, func(app storage.Appender) {
		for _, p := range points {
			switch err := appendInOrder(app, p); {
			case errors.Is(err, storage.ErrOutOfOrderSample):
				late = append(late, p)
			case err != nil && !errors.Is(err, storage.ErrDuplicateSampleForTimestamp):
				*refused = err
			}
		}
	})
	if err != nil || len(late) == 0 {
		return err
	}
	type scope struct{ name, device string }
	lookups := map[scope]*lookup{}
	for i, p := range late {
		key := scope{p.series.Get(model.MetricNameLabel), p.series.Get(deviceLabel)}
		if lookups[key] == nil {
			lookups[key] = newLookup(1)
		}
		lookups[key].add(&entry{}, &late[i])
	}
	for key, l := range lookups {
		name, device := labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, key.name), labels.MustNewMatcher(labels.MatchEqual, deviceLabel, key.device)
		if err := l.run(a.ctx, db, name, device); err != nil {
			*refused = err
			l.markAllPresent()
		}
	}
	return a.store.commit(a.ctx, db, func(app storage.Appender) {
		for _, p := range late {
			if p.present {
				continue
			}
			if err := db.appendLate(app, p); err != nil {
				*refused = err
			}
		}
	})
}

var errOnlyFloats = errors.New("the history store keeps only floats")

func (a *appender) SetOptions(*storage.AppendOptions) {}

func (a *appender) AppendExemplar(storage.SeriesRef, labels.Labels, exemplar.Exemplar) (storage.SeriesRef, error) {
	return 0, errOnlyFloats
}

func (a *appender) AppendHistogram(storage.SeriesRef, labels.Labels, int64, *histogram.Histogram, *histogram.FloatHistogram) (storage.SeriesRef, error) {
	return 0, errOnlyFloats
}

func (a *appender) AppendHistogramSTZeroSample(storage.SeriesRef, labels.Labels, int64, int64, *histogram.Histogram, *histogram.FloatHistogram) (storage.SeriesRef, error) {
	return 0, errOnlyFloats
}

func (a *appender) AppendSTZeroSample(storage.SeriesRef, labels.Labels, int64, int64) (storage.SeriesRef, error) {
	return 0, errOnlyFloats
}

func (a *appender) UpdateMetadata(storage.SeriesRef, labels.Labels, metadata.Metadata) (storage.SeriesRef, error) {
	return 0, errOnlyFloats
}
