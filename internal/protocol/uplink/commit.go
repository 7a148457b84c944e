package uplink

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/outvane/outvane/store"
)

// A write begins under the lock, does its I/O outside it, and ends under it. A changed report or
// assignment is shown to programs and to the bridge only when the commit that holds it has ended.
// If the commit failed it is shown all the same, so that a device outlives its disk.

// commitNumber counts the commits of a run, from 1.
type commitNumber uint64

type write struct {
	// do does the I/O and ends the write. A second caller waits for the first.
	do      func()
	began   time.Duration
	started bool // its I/O has been started, or handed to Options.Background
}

// callback waits for a commit's number, or for a record's seq.
type callback struct {
	after uint64
	run   func()
}

// requestCommit returns the number of the commit that will store what has been put.
func (u *Uplink) requestCommit() commitNumber {
	u.disk.urgent = true
	return u.disk.begun + 1
}

func (u *Uplink) isStored(n commitNumber) bool { return n <= u.disk.ended }

// whenStored returns a channel that is closed when a commit has ended.
func (u *Uplink) whenStored(n commitNumber) <-chan struct{} {
	done := u.disk.stored[n]
	if done == nil {
		done = make(chan struct{})
		if u.isStored(n) {
			close(done)
		} else {
			u.disk.stored[n] = done
		}
	}
	return done
}

// afterStateStored calls run, under the lock, once all urgent changes are stored.
func (u *Uplink) afterStateStored(run func()) {
	n := u.disk.begun
	if u.disk.urgent {
		n++
	}
	if u.isStored(n) {
		run()
		return
	}
	u.disk.afterCommit = append(u.disk.afterCommit, callback{uint64(n), run})
}

// awaitsSave reports whether [Uplink.sendNowOrWhenSaved] holds a record back.
func (u *Uplink) awaitsSave(r store.Record) bool {
	return len(u.disk.onSave) > 0 && r.RunID == u.runID && r.Seq >= u.disk.onSave[0].after
}

func runCallbacks(all *[]callback, upTo uint64) {
	for len(*all) > 0 && (*all)[0].after <= upTo {
		first := (*all)[0]
		*all = slices.Delete(*all, 0, 1)
		first.run()
	}
}

func (u *Uplink) beginCommit(scope store.Scope) {
	if !u.disk.unread {
		u.noteBudget()
		u.saveNumbers()
	}
	u.takeChanges()
	u.disk.commitDue = timer{}
	u.beginWrite(u.buffer.BeginCommit, scope, true)
}

// takeChanges sets apart what the next commit holds from what changes during it.
func (u *Uplink) takeChanges() {
	u.disk.begun, u.disk.urgent = u.disk.begun+1, false
	u.assignments.takeChanges()
	u.reports.inCommit, u.reports.uncommitted = u.reports.uncommitted, map[string]*report{}
}

// applyCommitted follows a commit. It shows programs and the bridge the changes that the commit held.
func (u *Uplink) applyCommitted() {
	u.disk.ended = u.disk.begun
	u.applyCommittedReports()
	u.applyCommittedAssignments()
	if done := u.disk.stored[u.disk.ended]; done != nil {
		close(done)
		delete(u.disk.stored, u.disk.ended)
	}
	runCallbacks(&u.disk.afterCommit, uint64(u.disk.ended))
}

func (u *Uplink) beginWrite(begin func(store.Scope) *store.Write, scope store.Scope, isCommit bool) {
	w, lastSeq := begin(scope), u.seq
	u.disk.journalDue = timer{}
	u.disk.write = &write{began: u.now(), do: sync.OnceFunc(func() {
		w.Do()
		u.mu.Lock()
		defer u.mu.Unlock()
		u.finishWrite(isCommit, lastSeq)
	})}
}

func (u *Uplink) finishWrite(isCommit bool, lastSeq uint64) {
	err := u.buffer.Finish()
	switch {
	case err != nil && !u.disk.failing:
		u.opts.Log.Error().Err(err).Msg("cannot write the buffer; records are kept in bounded memory meanwhile")
	case err == nil && u.disk.failing:
		u.opts.Log.Info().Msg("the buffer can be written again")
		if seq, count := u.buffer.Unsaved(); count > 0 {
			u.disk.unsaved = []unsaved{{seq: seq, due: u.now()}}
		}
	}
	if u.disk.write, u.disk.failing = nil, err != nil; u.disk.failing {
		u.disk.commitDue, lastSeq = timer{}, u.seq
	}
	if isCommit {
		u.applyCommitted()
	}
	if u.disk.unread && u.buffer.Loaded() {
		u.load()
	}
	runCallbacks(&u.disk.onSave, lastSeq)
	if len(u.backlog.refused.Records) > 0 {
		u.reviewRefused() // acks that came during the write count only now
	}
	u.tickSending() // on a slow disk, the next write may be due already
	u.opts.Wake()
}

// unlockAndWrite lets go of the lock, and has a write that has just begun carried out.
func (u *Uplink) unlockAndWrite() {
	w := u.disk.write
	isNew := w != nil && !w.started
	if isNew {
		w.started = true
	}
	u.mu.Unlock()
	switch {
	case !isNew:
	case u.opts.Background != nil:
		u.opts.Background(w.do)
	default:
		w.do()
	}
}

// awaitWrite lets go of the lock until the write in progress has ended. If nobody has
// started its I/O the caller does it, so that waiting needs no other goroutine.
func (u *Uplink) awaitWrite() {
	if w := u.disk.write; w != nil {
		u.mu.Unlock()
		defer u.mu.Lock()
		w.do()
	}
}

// durably makes a change, and returns once the commit that it names has ended.
// Callers who arrive during a write share the next.
func (u *Uplink) durably(change func() (commitNumber, error)) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	defer u.opts.Wake()
	n, err := change()
	if err != nil {
		return err
	}
	for !u.isStored(n) && !u.isStuck() && !u.disk.closed {
		if u.tickDisk(); !u.isStored(n) {
			u.awaitWrite()
		}
	}
	if err := u.health().DiskError; err != nil {
		return fmt.Errorf("%w: %w", ErrNotDurable, err)
	}
	return nil
}

// Commit puts all that is pending on the disk, without waiting for the commit interval.
func (u *Uplink) Commit() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.commit()
}

func (u *Uplink) commit() {
	u.awaitIdle()
	if u.saveNumbers(); !u.disk.closed && u.buffer.Dirty() {
		u.beginCommit(store.AllRecords)
		u.awaitWrite()
	}
}

func (u *Uplink) awaitIdle() {
	for u.disk.write != nil {
		u.awaitWrite()
	}
}

// Close commits all that is pending, and closes the store.
func (u *Uplink) Close() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.disk.unread {
		u.commit() // the last chance to read it, without which this run's reports cannot be stored
	}
	u.disk.closed = true
	u.awaitIdle()
	u.recordLosses()
	if !u.disk.unread {
		u.noteBudget()
		u.saveAtStop()
	}
	return u.buffer.Close()
}
