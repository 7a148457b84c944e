package builtin

import (
	"context"
	"errors"
	"sync"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"

	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

const deviceLabel = "device"

// commitPoints is where a commit is full. The TSDB keeps buffers as large as its largest commit, and live records wait for each.
const commitPoints = 4096

// An entry is the points of one record. It is never divided between commits.
type entry struct {
	device string
	points []point
	// isSample is true for a sample and false for an event. A sample is rejected if its time is stored with other values.
	isSample bool
	// late is set if the store may already have points of this device that are as new as these.
	late   bool
	result *history.Result
}

type point struct {
	series labels.Labels
	// ref is the series in the head, or 0 if it was not found there.
	ref    storage.SeriesRef
	millis int64
	value  float64
	// present is set if the series has a point at this time.
	present bool
}

// A batch is the entries of one commit.
type batch struct {
	entries []entry
	points  []point // backs the entries' slices of points, so that its memory is reused
	buffer  series.Buffer
	builder labels.ScratchBuilder
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// Store implements [history.Sink].
func (s *Store) Store(ctx context.Context, records []history.Record) []history.Result {
	results := make([]history.Result, len(records))
	err := s.write(ctx, func(db *database) error { return s.storeRecords(ctx, db, records, results) })
	if err == nil {
		return results
	}
	// The error may name the bridge's files, which are no business of a device's.
	failed := history.Result{Reason: "the bridge's history store is not open"}
	switch {
	case errors.Is(err, errDiskFull):
		failed = history.Result{Reason: "the disk of the bridge's history store is full", Refused: topics.RefusedEverything}
	case !errors.Is(err, errOpening) && !errors.Is(err, errReopening) && !errors.Is(err, errClosed):
		failed = history.Result{Reason: "the bridge cannot write to its history store: see its log", Refused: topics.RefusedEverything}
	}
	for i := range results {
		results[i] = failed
	}
	return results
}

// storeRecords sets each acceptable record's result to Stored at first. A later step overwrites that if the record fails.
func (s *Store) storeRecords(ctx context.Context, db *database, records []history.Record, results []history.Result) error {
	b := batches.Get().(*batch) //nolint:forcetypeassert // it holds nothing else
	defer batches.Put(b)
	b.entries, b.points = b.entries[:0], b.points[:0]
	finder := db.Appender(ctx) // only to find series with
	defer finder.Rollback()    //nolint:errcheck // it has nothing to write
	head, _ := finder.(storage.GetRef)
	oldest, tooOldReason := s.oldest()
	backlogBefore := s.o.Now().Add(-topics.MaxLiveAge - topics.MaxDelay)
	for i, record := range records {
		switch at := record.Stamp().Time; {
		case at.Before(oldest):
			results[i] = history.Result{Reason: tooOldReason, Refused: topics.RefusedOld}
			s.tooOldLog.Do(func() {
				s.o.Log.Warn().Str("device", record.Device).Msg("a device keeps records that are " + tooOldReason)
			})
		case at.Before(backlogBefore) && db.late.full():
			results[i] = history.Result{Reason: "the bridge is busy with other backlogs"}
		default:
			results[i].Outcome = history.Stored
			b.add(head, s.o.Fleet, record, &results[i])
		}
		if len(b.points) >= commitPoints || i == len(records)-1 {
			if err := s.storeEntries(ctx, db, b.entries); err != nil {
				return err
			}
			b.entries, b.points = b.entries[:0], b.points[:0]
		}
	}
	return nil
}

func (b *batch) add(head storage.GetRef, fleet string, record history.Record, result *history.Result) {
	start := len(b.points)
	b.buffer.Reset()
	for _, p := range b.buffer.Add(fleet, record) {
		b.points = append(b.points, b.find(head, p))
	}
	if record.Event != nil {
		p, err := eventPoint(record.Device, *record.Event)
		if err != nil {
			*result = history.Result{Reason: "the bridge cannot encode the event: " + err.Error(), Refused: topics.RefusedRecords}
			return
		}
		b.points = append(b.points, p)
	}
	b.entries = append(b.entries, entry{device: record.Device, points: b.points[start:], isSample: record.Sample != nil, result: result})
}

// find reuses the head's labels for a series that it knows, so that the point needs no allocation.
func (b *batch) find(head storage.GetRef, p series.Point) point {
	var borrowed labels.Labels
	b.build(p).Overwrite(&borrowed)
	ref, known := head.GetRef(borrowed, borrowed.Hash())
	if ref == 0 {
		known = borrowed.Copy()
	}
	return point{series: known, ref: ref, millis: p.Time.UnixMilli(), value: p.Value}
}

func (b *batch) build(p series.Point) *labels.ScratchBuilder {
	b.builder.Reset()
	b.builder.Add(model.MetricNameLabel, p.Name)
	for _, l := range p.Labels {
		b.builder.Add(l.Name, l.Value)
	}
	// A label that starts with a capital sorts before the name.
	if len(p.Labels) > 0 && p.Labels[0].Name < model.MetricNameLabel {
		b.builder.Sort()
	}
	return &b.builder
}
