package builtin

import (
	"sync"
	"sync/atomic"
)

// A late point is one that is older than its series' newest, as most of a backlog is. The TSDB holds
// a series' last few uncompressed until it compacts them, which for a whole fleet would be gigabytes.
const (
	lateChunkPoints = 32
	lateSeriesBytes = 200
	latePointBytes  = 48 // in a series' last chunk, with the slack of a growing slice
	lateChunkBytes  = 64 // for each earlier chunk, which is on the disk
	// lateBudget is the memory at which late points are compacted. At twice that, backlogs wait on their devices.
	lateBudget = 32 << 20
)

// lateMemory estimates what late points take, from above.
type lateMemory struct {
	bytes atomic.Int64

	mu   sync.Mutex
	held map[uint64]uint8 // the most points that each series' last chunk has had
}

func (l *lateMemory) add(series uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[uint64]uint8{}
	}
	switch held := l.held[series]; {
	case held == 0:
		l.bytes.Add(lateSeriesBytes)
		fallthrough
	case held < lateChunkPoints:
		l.held[series]++
		l.bytes.Add(latePointBytes)
	default:
		l.bytes.Add(lateChunkBytes / lateChunkPoints)
	}
}

func (l *lateMemory) due() bool  { return l.bytes.Load() >= lateBudget }
func (l *lateMemory) full() bool { return l.bytes.Load() >= 2*lateBudget }

func (l *lateMemory) compact(compact func() error) error {
	l.mu.Lock()
	before := l.bytes.Load()
	l.held = nil
	l.mu.Unlock()
	err := compact()
	if err == nil {
		l.bytes.Add(-before)
	}
	return err
}
