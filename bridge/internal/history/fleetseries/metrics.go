package fleetseries

import (
	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/availability"
)

// None of these is on /metrics, so a Prometheus that both scrapes the bridge and receives its writes gets no duplicates.
var (
	upMetric        = series.Metric{Name: availability.UpMetric}
	downMetric      = series.Metric{Name: availability.DownMetric}
	changeMetric    = series.Metric{Name: availability.ChangeMetric}
	recordingMetric = series.Metric{Name: availability.RecordingMetric}
	infoMetric      = series.Metric{Name: availability.InfoMetric}
	packageMetric   = series.Metric{Name: "outvane_device_package_info"}

	groupDevicesMetric   = series.Metric{Name: "outvane_group_devices", LabelNames: []string{"group", "state"}}
	groupConditionMetric = series.Metric{Name: "outvane_group_condition_devices", LabelNames: []string{"group", "condition"}}
	groupUsageMetric     = series.Metric{Name: "outvane_group_resource_used", LabelNames: []string{"group", "resource"}}
	groupCapacityMetric  = series.Metric{Name: "outvane_group_resource_capacity", LabelNames: []string{"group", "resource"}}
)

// gaugeMetrics are the metrics whose value holds until the next point, or until a stale marker.
var gaugeMetrics = []*series.Metric{
	&upMetric, &downMetric, &infoMetric, &packageMetric, &groupDevicesMetric, &groupConditionMetric, &groupUsageMetric, &groupCapacityMetric,
}
