package store

import (
	"fmt"
	"strings"

	"github.com/outvane/outvane/topics"
)

// Loss is something that the operator should be told, as an event.
type Loss struct {
	Type    topics.EventType // UncleanStop or BufferLoss
	Message string
}

// losses accumulate until [Store.Losses] is called.
type losses struct {
	unclean       bool
	damage        bool
	countsReset   bool
	damaged       uint64 // records
	damagedState  int
	thinnedDisk   uint64
	thinnedMemory uint64
}

func (l *losses) add(more losses) {
	l.unclean, l.damage, l.countsReset = l.unclean || more.unclean, l.damage || more.damage, l.countsReset || more.countsReset
	l.damaged, l.damagedState = l.damaged+more.damaged, l.damagedState+more.damagedState
	l.thinnedDisk, l.thinnedMemory = l.thinnedDisk+more.thinnedDisk, l.thinnedMemory+more.thinnedMemory
}

// Losses returns what was lost since the last call: at most one Loss of each type.
func (s *Store) Losses() []Loss {
	l := s.losses
	s.losses = losses{}

	var out []Loss
	if l.unclean {
		out = append(out, Loss{topics.UncleanStop, "the last run did not stop cleanly: an unknown number of records made after its last write may be lost, and are not in the counts"})
	}
	var parts []string
	switch {
	case l.countsReset:
		parts = append(parts, "the buffer file was damaged: an unknown number of records and state entries are lost, and the counts start again from what could be read")
	case l.damage:
		parts = append(parts, fmt.Sprintf("the buffer file was damaged: at least %d records and %d state entries are lost", l.damaged, l.damagedState))
	}
	if l.thinnedDisk > 0 {
		parts = append(parts, fmt.Sprintf("the buffer reached its cap of %d bytes: %d records were thinned out", s.opts.MaxBytes, l.thinnedDisk))
	}
	if l.thinnedMemory > 0 {
		parts = append(parts, fmt.Sprintf("the disk took no writes and memory reached its cap of %d bytes: %d records were thinned out", s.opts.memoryBytes, l.thinnedMemory))
	}
	if len(parts) > 0 {
		out = append(out, Loss{topics.BufferLoss, strings.Join(parts, "; ")})
	}
	return out
}
