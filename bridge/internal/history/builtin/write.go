package builtin

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/prometheus/storage"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// write calls commit. It returns nil once the points that commit wrote, and those that it found already stored, are on the disk.
func (s *Store) write(ctx context.Context, commit func(*database) error) error {
	db, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer db.release()
	if err = commit(db); err == nil {
		start := time.Now()
		// Wait for another commit in progress: it may hold points that this one skipped as already stored.
		db.writing.Lock()
		err = db.failed()
		db.writing.Unlock()
		if err == nil {
			if err := db.logs.wait(); err != nil {
				db.fail(err)
			}
			err = db.failed()
		}
		s.metrics.syncSeconds.Observe(time.Since(start).Seconds())
	}
	if err != nil {
		s.setOutage(err)
	}
	return err
}

// commit makes one commit of what fill appends.
func (s *Store) commit(ctx context.Context, db *database, fill func(storage.Appender)) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	if err := errors.Join(db.failed(), s.checkSpace(1)); err != nil {
		return err
	}
	app := db.Appender(ctx)
	fill(app)
	if err := app.Commit(); err != nil {
		db.fail(err)
	}
	db.logs.commits.Add(1)
	if db.late.due() {
		s.askForMaintenance()
	}
	return db.failed()
}

func (s *Store) storeEntries(ctx context.Context, db *database, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	db.newest.markLate(entries, db.Head().MaxTime()-(BlockRange/2).Milliseconds())
	db.findPresent(ctx, entries)
	return s.commit(ctx, db, func(app storage.Appender) {
		for i := range entries {
			if e := &entries[i]; e.result.Outcome == history.Stored {
				s.appendEntry(db, app, e)
			}
		}
	})
}

// appendEntry appends a record's points. Past a limit on series, it still appends those of existing series,
// which so have no gap, and refuses the record, which the device keeps for the other points.
func (s *Store) appendEntry(db *database, app storage.Appender, e *entry) {
	refs, _ := app.(storage.GetRef)
	for _, p := range e.points {
		if p.present {
			continue
		}
		if p.ref == 0 { // an earlier point may have made the series
			p.ref, _ = refs.GetRef(p.series, p.series.Hash())
		}
		if p.ref == 0 {
			if reason := db.counts.refusal(e.device, p.series, &s.o); reason != "" {
				*e.result = history.Result{Reason: reason, Refused: topics.RefusedRecords}
				s.limitLog.Do(func() { s.o.Log.Warn().Str("device", e.device).Msg("a device keeps records, because " + reason) })
				continue
			}
		}
		err := appendInOrder(app, p)
		if errors.Is(err, storage.ErrOutOfOrderSample) {
			err = db.appendLate(app, p)
		}
		switch {
		case err == nil:
		case errors.Is(err, storage.ErrDuplicateSampleForTimestamp):
			e.noteConflict(p.series)
		default:
			*e.result = history.Result{Reason: "the bridge's history store refuses a point: " + err.Error(), Refused: topics.RefusedRecords}
		}
	}
}

var inOrderOnly = &storage.AppendOptions{DiscardOutOfOrder: true}

func appendInOrder(app storage.Appender, p point) error {
	app.SetOptions(inOrderOnly)
	_, err := app.Append(p.ref, p.series, p.millis, p.value)
	return err
}

func (db *database) appendLate(app storage.Appender, p point) error {
	app.SetOptions(nil)
	ref, err := app.Append(p.ref, p.series, p.millis, p.value)
	if err == nil {
		db.late.add(uint64(ref))
	}
	return err
}
