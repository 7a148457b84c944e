package builtin

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// A late (out-of-order) point is older than its series' newest, as most of a backlog is. The TSDB holds each
// series' last few late points uncompressed until it compacts them, which for a whole fleet would take gigabytes.
const (
	lateChunkPoints = 32
	lateSeriesBytes = 200
	latePointBytes  = 40 // for each slot in a series' last chunk, which has 4 at first and then doubles
	lateChunkBytes  = 64 // for each earlier chunk, which is on the disk
	// lateBudget is the memory at which late points are compacted, which sorts every series of the head.
	// At 1.5 times the budget, backlogs wait on their devices.
	lateBudget = 32 << 20
)

// lateMemory estimates the memory that late points take.
type lateMemory struct {
	bytes atomic.Int64
	// compacting is set while other compactions need the memory.
	compacting atomic.Bool

	mu              sync.Mutex
	lastChunkPoints map[uint64]uint8 // the points in each series' last chunk
}

func (l *lateMemory) add(series uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastChunkPoints == nil {
		l.lastChunkPoints = map[uint64]uint8{}
	}
	before := l.lastChunkPoints[series]
	after := before%lateChunkPoints + 1
	l.lastChunkPoints[series] = after
	more := lastChunkBytes(after) - lastChunkBytes(before)
	if before == lateChunkPoints {
		more += lateChunkBytes
	}
	if more != 0 {
		l.bytes.Add(more)
	}
}

func lastChunkBytes(points uint8) int64 {
	if points == 0 {
		return 0
	}
	return lateSeriesBytes + latePointBytes*max(4, int64(1)<<bits.Len8(points-1))
}

func (l *lateMemory) due() bool { return l.bytes.Load() >= lateBudget }

func (l *lateMemory) full() bool {
	if l.compacting.Load() {
		return l.bytes.Load() >= lateBudget/4
	}
	return l.bytes.Load() >= lateBudget*3/2
}

func (l *lateMemory) compact(compact func() error) error {
	l.mu.Lock()
	before := l.bytes.Load()
	l.lastChunkPoints = nil
	l.mu.Unlock()
	err := compact()
	if err == nil {
		l.bytes.Add(-before)
	}
	return err
}
