package uplink

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// This file says when a write is due. commit.go carries it out.

const (
	// diskRetry spaces the tries on a disk that fails.
	diskRetry = 5 * time.Second
	// lazyWriteInterval is the least delay of a write that nothing waits for, such as the deletion of acked records.
	lazyWriteInterval = 30 * time.Second
	// maxUnsavedBytes cuts a long commit interval short, well before the buffer runs out of memory and starts to drop samples.
	maxUnsavedBytes = 2 << 20
	// stuckAfter is how long a write may take before the disk counts as failing.
	stuckAfter = time.Minute
)

// ErrUnread means that the answer depends on what the disk holds, which could not be read so far.
var ErrUnread = errors.New("unknown until the agent can read its disk")

var errStuck = errors.New("a write has not ended after a minute")

type disk struct {
	// urgent asks for a commit of the state at once.
	urgent  bool
	failing bool
	// unread is true until what earlier runs stored has been read.
	unread bool
	closed bool
	// resize, unless zero, is a new size limit that the buffer has yet to apply.
	resize int64

	unsaved               []unsaved // oldest first
	commitDue, journalDue timer
	write                 *write // nil unless one is in progress
	begun, ended          commitNumber
	anchorCommit          commitNumber // the one that stores the latest anchor
	afterCommit, onSave   []callback
	stored                map[commitNumber]chan struct{}
}

func newDisk() disk {
	return disk{unread: true, urgent: true, stored: map[commitNumber]chan struct{}{}}
}

// unsaved is a record that was only in memory when the uplink last looked, and the time at which it must be written.
type unsaved struct {
	seq   uint64
	due   time.Duration
	bytes int
}

// A timer counts down for as long as a condition holds without a break.
type timer struct {
	running bool
	due     time.Duration
}

func (t *timer) left(holds bool, now, wait time.Duration) time.Duration {
	if !holds {
		t.running = false
		return never
	}
	if !t.running {
		*t = timer{true, now + wait}
	}
	return t.due - now
}

// appendToBuffer appends the run's next record to the buffer, which has it only in memory at first.
func (u *Uplink) appendToBuffer(r store.Record) {
	u.seq = r.Seq
	u.buffer.Append(r)
	u.scheduleSave(r.Seq, len(r.Payload))
	u.opts.Wake() // wakes the agent's timer loop, so that it learns when the save is due
}

// scheduleSave has a record written to the disk if no ack comes within the commit interval, or sooner if much is waiting.
func (u *Uplink) scheduleSave(seq uint64, bytes int) {
	d := &u.disk
	if d.failing {
		return
	}
	d.unsaved = append(d.unsaved, unsaved{seq: seq, due: u.now() + u.opts.CommitInterval, bytes: bytes})
	waiting := 0
	for _, r := range d.unsaved {
		waiting += r.bytes
	}
	if waiting > maxUnsavedBytes {
		d.unsaved[0].due = u.now()
	}
}

// untilSave returns how much longer the oldest record that is only in memory may wait for its ack.
func (u *Uplink) untilSave() time.Duration {
	first, count := u.buffer.Unsaved()
	u.disk.unsaved = slices.DeleteFunc(u.disk.unsaved, func(r unsaved) bool { return count == 0 || r.seq < first })
	if len(u.disk.unsaved) == 0 || u.disk.failing {
		return never
	}
	return u.disk.unsaved[0].due - u.now()
}

// tickDisk begins the write that is due, if any. The caller has it done once the lock is free.
func (u *Uplink) tickDisk() time.Duration {
	d := &u.disk
	if d.write != nil || d.closed {
		return never
	}
	if d.resize != 0 && u.buffer.Resize(d.resize) {
		d.resize = 0
	}
	u.liftTotalsLimit()
	u.saveTotalsInOutage()
	if d.urgent && !u.buffer.WantsCommit() {
		u.takeChanges()
		u.applyCommitted()
		u.opts.Wake()
	}
	// The next record's write can take along what is not urgent.
	wait := max(lazyWriteInterval, u.opts.CommitInterval, 2*u.opts.Interval)
	if d.failing {
		wait = diskRetry
	}
	commit := d.commitDue.left(u.buffer.WantsCommit(), u.now(), wait)
	save := min(u.untilSave(), d.journalDue.left(u.buffer.JournalOutdated() && !d.failing, u.now(), wait))
	switch {
	case d.urgent || commit <= 0 || save <= 0 && !u.buffer.CanSave():
		u.beginCommit(u.scope())
	case save <= 0:
		u.beginWrite(u.buffer.BeginSave, u.scope(), false)
	default:
		return min(commit, save)
	}
	return 0
}

// scope leaves the newest records out of a write while their acks are expected. Otherwise, on a link
// that always has a record on its way, each write would store one that the next must delete.
func (u *Uplink) scope() store.Scope {
	first, count := u.buffer.Unsaved()
	if u.live.answered && !u.disk.failing && u.untilSave() > 0 && first+count == u.seq+1 {
		return store.SavedRecords
	}
	return store.AllRecords
}

// canReadBacklog is false during a write, behind which a read could wait with the lock held. It is also
// false until the anchor is stored, since a record that is sent again after a crash must get the same time.
func (u *Uplink) canReadBacklog() bool { return u.disk.write == nil && u.isStored(u.disk.anchorCommit) }

// load takes in what earlier runs stored: at the start or, if the disk failed then, as soon as it has been read.
func (u *Uplink) load() {
	u.disk.unread = false
	u.loadBudget()
	u.budget.seen = 0 // this run's bytes are to be added
	u.loadRefused()
	u.loadBoots()
	received := u.loadAssignments()
	u.loadReports(received)
	u.disk.urgent = true
}

// Loaded reports whether what earlier runs stored has been read. Until then, an
// assignment, a report or a remembered value that is missing may yet exist.
func (u *Uplink) Loaded() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return !u.disk.unread
}

func (u *Uplink) recordLosses() {
	for _, loss := range u.buffer.Losses() {
		u.event(topics.Event{Type: loss.Type, Message: loss.Message})
	}
}

// Health returns the health of the buffer.
func (u *Uplink) Health() store.Health {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.health()
}

func (u *Uplink) health() store.Health {
	health := u.buffer.Health()
	if u.isStuck() {
		health.DiskError = errStuck
	}
	return health
}

func (u *Uplink) isStuck() bool {
	return u.disk.write != nil && u.now()-u.disk.write.began > stuckAfter
}

const notePrefix = "note/"

// SaveValue keeps a value of the agent's own across restarts, and returns once it is on the disk.
func (u *Uplink) SaveValue(key string, value []byte) error {
	return u.durably(func() (commitNumber, error) { return u.putValue(key, value) })
}

// SaveValueSoon is [Uplink.SaveValue] that does not wait.
func (u *Uplink) SaveValueSoon(key string, value []byte) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	_, err := u.putValue(key, value)
	u.opts.Wake()
	return err
}

func (u *Uplink) putValue(key string, value []byte) (commitNumber, error) {
	if u.disk.unread {
		return 0, fmt.Errorf("%s: %w", key, ErrUnread) // it would replace what nobody has seen
	}
	u.buffer.Put(notePrefix+key, value)
	return u.requestCommit(), nil
}

// LoadValue returns what [Uplink.SaveValue] kept, or nil.
func (u *Uplink) LoadValue(key string) []byte {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.buffer.Get(notePrefix + key)
}
