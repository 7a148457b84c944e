package fleetseries

import (
	"github.com/outvane/outvane/bridge/internal/history/series"
)

// gauges are series as they were last written.
type gauges []series.Point

// set writes what differs, and a stale marker for each series that is gone.
func (g *gauges) set(b *batch, points []series.Point) {
	before := make(map[string]series.Point, len(*g))
	for _, p := range *g {
		before[p.Key()] = p
	}
	for _, p := range points {
		key := p.Key()
		// Usage changes all the time, so it waits for the next refresh.
		if old, found := before[key]; found && (old.Value == p.Value || p.Metric == &groupUsageMetric) {
			b.repeat(p, p.Value)
		} else {
			b.change(p, p.Value)
		}
		delete(before, key)
	}
	for _, p := range before {
		b.change(p, series.Stale())
	}
	*g = points
}

func (g *gauges) repeat(b *batch) {
	for _, p := range *g {
		b.repeat(p, p.Value)
	}
}
