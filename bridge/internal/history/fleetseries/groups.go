package fleetseries

import (
	"time"

	"github.com/outvane/outvane/bridge/internal/history/series"
)

// Adding up reads every device for each group, so it is done once a groupPeriod, or at most once a groupPause while devices change.
const (
	groupPeriod = 5 * time.Second
	groupPause  = time.Second
)

func (r *Recorder) addGroups(b *batch) {
	since := b.at.Sub(r.grouped).Abs()
	if r.o.Groups == nil || !b.refresh && since < groupPeriod && (len(b.changes) == 0 || since < groupPause) {
		return
	}
	r.grouped = b.at
	var points []series.Point
	for _, total := range r.o.Groups() {
		add := func(m *series.Metric, key string, value float64) {
			points = append(points, series.Point{Metric: m, Value: value, Labels: series.NewLabels(
				series.Label{Name: "fleet", Value: r.o.Fleet}, series.Label{Name: "group", Value: total.Name}, series.Label{Name: m.LabelNames[1], Value: key},
			)})
		}
		for state, count := range total.Devices {
			add(&groupDevicesMetric, state, float64(count))
		}
		for condition, count := range total.Conditions {
			add(&groupConditionMetric, condition, float64(count))
		}
		for resource, share := range total.Usage {
			add(&groupUsageMetric, string(resource), share.Used)
			add(&groupCapacityMetric, string(resource), share.Capacity)
		}
	}
	r.groups.set(b, points)
}
