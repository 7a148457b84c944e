package simulate

import (
	"math"
	"sync"
	"time"
)

// bucketGrowth is the ratio of each bucket's bound to the one before, and so bounds the error.
const bucketGrowth = 1.02

// Histogram counts durations from a microsecond to several minutes.
type Histogram [1000]uint64

// Since returns what has been counted since an earlier copy was made.
func (h Histogram) Since(earlier Histogram) Histogram {
	for i := range h {
		h[i] -= earlier[i]
	}
	return h
}

// Count returns the number of durations.
func (h Histogram) Count() (total uint64) {
	for _, count := range h {
		total += count
	}
	return total
}

// Quantile returns the duration that a share q of them do not exceed, or zero if there are none.
func (h Histogram) Quantile(q float64) time.Duration {
	left := math.Ceil(q * float64(h.Count()))
	for i, count := range h {
		if left -= float64(count); count > 0 && left <= 0 {
			return time.Duration(math.Pow(bucketGrowth, float64(i)) * float64(time.Microsecond))
		}
	}
	return 0
}

// sharedHistogram is a histogram that many devices share.
type sharedHistogram struct {
	mu     sync.Mutex
	counts Histogram
}

func (s *sharedHistogram) observe(d time.Duration) {
	bucket := math.Ceil(math.Log(max(1, float64(d)/float64(time.Microsecond))) / math.Log(bucketGrowth))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[min(int(bucket), len(s.counts)-1)]++
}

func (s *sharedHistogram) read() Histogram {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}
