package uplink

import (
	"fmt"
	"time"

	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// diskRetry spaces the tries on a disk that fails.
const diskRetry = 5 * time.Second

// disk says when the next commit is due.
type disk struct {
	dirty   bool
	due     time.Duration
	urgent  bool // something waits that should not wait for the interval
	failing bool
}

func (u *Uplink) commit() {
	if u.store.Dirty() {
		u.noteBudget()
	}
	err := u.store.Commit()
	switch {
	case err != nil && !u.disk.failing:
		u.o.Log.Error().Err(err).Msg("cannot write the buffer; records are kept in bounded memory meanwhile")
	case err == nil && u.disk.failing:
		u.o.Log.Info().Msg("the buffer can be written again")
	}
	u.disk = disk{failing: err != nil}
}

func (u *Uplink) commitState() {
	if u.disk.urgent && u.store.Dirty() {
		u.commit()
	}
	u.disk.urgent = false
}

func (u *Uplink) tickDisk() time.Duration {
	u.commitState()
	if u.disk.dirty && u.now() >= u.disk.due && u.store.Dirty() {
		u.commit()
	}
	if !u.store.Dirty() {
		u.disk.dirty = false
		return never
	}
	if !u.disk.dirty {
		u.disk.dirty, u.disk.due = true, u.now()+u.o.CommitInterval
		switch {
		case u.disk.failing:
			u.disk.due = u.now() + diskRetry
		case u.o.CommitInterval == 0:
			// Only removals are waiting, and the next record's commit can take them along.
			u.disk.due = u.now() + 2*u.o.Interval
		}
	}
	return u.disk.due - u.now()
}

// durably makes a change, and returns once it is on the disk. The lock is let
// go in between, so that callers who arrive together share one commit.
func (u *Uplink) durably(change func() (changed bool, err error)) error {
	u.mu.Lock()
	changed, err := change()
	u.disk.urgent = u.disk.urgent || changed
	u.mu.Unlock()
	if err != nil {
		return err
	}

	u.mu.Lock()
	defer u.mu.Unlock()
	defer u.o.Wake()
	u.commitState()
	if err := u.store.Health().DiskError; err != nil {
		return fmt.Errorf("%w: %w", ErrNotDurable, err)
	}
	return nil
}

func (u *Uplink) tellLosses() {
	for _, loss := range u.store.Losses() {
		u.event(topics.Event{Type: loss.Type, Message: loss.Message})
	}
}

// Health returns the health of the buffer.
func (u *Uplink) Health() store.Health {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.store.Health()
}

const notePrefix = "note/"

// Remember keeps a value of the agent's own across restarts.
func (u *Uplink) Remember(key string, value []byte) error {
	return u.durably(func() (bool, error) {
		changed := string(u.store.Get(notePrefix+key)) != string(value)
		u.store.Put(notePrefix+key, value)
		return changed, nil
	})
}

// Recall returns what [Uplink.Remember] kept, or nil.
func (u *Uplink) Recall(key string) []byte {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.store.Get(notePrefix + key)
}
