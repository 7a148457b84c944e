package builtin

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	damage, compactionFailures prometheus.Counter
	syncSeconds                prometheus.Histogram
}

func newMetrics(s *Store) *metrics {
	const prefix = "outvane_bridge_history_"
	with := promauto.With(s.o.Registerer)
	gauge := func(name, help string, read func() float64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, read)
	}
	gauge("writable", "1 while the built-in store takes records.", func() float64 {
		if s.Err() != nil {
			return 0
		}
		return 1
	})
	gauge("series", "Series that the built-in store has in memory.", func() float64 {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.db == nil {
			return 0
		}
		return float64(s.db.Head().NumSeries())
	})
	gauge("bytes", "Size of the built-in store on the disk.", func() float64 { return float64(dirBytes(s.tsdbPath())) })
	gauge("limit_bytes", "Size at which the built-in store removes its oldest history.", func() float64 { return float64(s.o.RetentionBytes) })
	gauge("free_bytes", "Space that the built-in store may still take on its disk.", func() float64 {
		disk, _ := s.o.diskSpace(s.o.Dir)
		return float64(max(0, disk.free-disk.reserve()))
	})
	return &metrics{
		damage:             with.NewCounter(prometheus.CounterOpts{Name: prefix + "damage_total", Help: "Damaged parts that the built-in store has given up since the bridge started."}),
		compactionFailures: with.NewCounter(prometheus.CounterOpts{Name: prefix + "compaction_failures_total", Help: "Compactions of the built-in store that failed."}),
		syncSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "sync_seconds", Help: "Time that a write to the built-in store waits for the disk.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
		}),
	}
}
