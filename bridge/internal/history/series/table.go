package series

import (
	"slices"

	"github.com/outvane/outvane/topics"
)

// table is every series. Those of the hardware are generated from the tags of topics.Readings.
var table = slices.Concat(hardware, gpuStates, radioStates, workloadStates, records, scrapes)

// gpuStates are the series made from a GPU's text fields.
var gpuStates = []section{
	each(wholeSample, nil,
		gauge("gpu_driver_fault", "1 while the GPU driver does not answer.",
			func(s *topics.Sample) reading {
				if s.GPUFault == "" && len(s.GPUs) == 0 {
					return reading{}
				}
				return flag(s.GPUFault != "")
			}),
	),
	each(list(gpusOf, gpuName), []string{"gpu"},
		gauge("gpu_fault", "1 while the GPU does not answer.",
			func(g topics.GPU) reading { return flag(g.Fault != "") }),
		gauge("gpu_throttled", "1 while the GPU is throttled for any reason.",
			func(g topics.GPU) reading {
				if g.Fault != "" {
					return reading{}
				}
				return flag(len(g.ThrottleReasons) > 0)
			}),
	),
	each(throttleReasons, []string{"gpu", "reason"},
		gauge("gpu_throttle_reason", "1 for each reason for which the GPU is throttled.", flag),
	),
}

// records are the remaining series of samples and events.
var records = []section{
	each(wholeSample, nil,
		gauge("sample_timestamp_seconds", "When the sample was taken, in Unix time.",
			func(s *topics.Sample) reading { return unixSeconds(s.Time) }),
		gauge("sample_sequence", "The number of the sample among the records of this run of the agent.",
			func(s *topics.Sample) reading { return is(s.Seq) }),
		gauge("time_estimated", "1 for a sample whose time is an estimate, since its boot never learned the time.",
			func(s *topics.Sample) reading { return reading{1, s.TimeEstimated} }),
		gauge("link_today_bytes", "Traffic with the broker since midnight UTC, on a metered link.",
			func(s *topics.Sample) reading { return maybe(s.LinkBytesToday, is) }),
	),
	each(entries(func(s *topics.Sample) map[string]float64 { return s.ResourcesUsed }), []string{"resource"},
		gauge("resource_used", "Amount of an extended resource in use.", is[float64]),
	),
	each(part(func(s *topics.Sample) *topics.BufferCounts { return &s.Buffer }), nil,
		counter("records_produced_total", "Samples and events made before this sample.",
			func(a *topics.BufferCounts) reading { return is(a.Produced) }),
		counter("records_acked_total", "Records that were delivered.",
			func(a *topics.BufferCounts) reading { return is(a.Acked) }),
		gauge("records_pending", "Records that wait on the device.",
			func(a *topics.BufferCounts) reading { return is(a.Pending) }),
		counter("records_dropped_total", "Records that were given up.",
			func(a *topics.BufferCounts) reading { return is(a.Dropped) }),
	),
	each(entries(drops), []string{"reason"},
		counter("records_dropped_by_reason_total", "Records that were given up, by reason.", is[uint64]),
	),
	each(conditions, []string{"condition"},
		gauge("condition", "1 while the condition is true, or while the reading that made it true is missing.", flag),
	),
	each(unknownConditions, []string{"condition"},
		gauge("condition_unknown", "1 while the condition cannot be evaluated, for lack of a reading.", flag),
	),
	each(events, []string{"event", "condition", "status", "reason"},
		gauge("event_timestamp_seconds", "One point for each event: its Unix time.",
			func(e *topics.Event) reading { return unixSeconds(e.Time) }),
	),
	each(reportValues, []string{"object", "source", "metric"},
		gauge("report_metric", "A metric that a local program reports.",
			func(r reported) reading { return r.metric }),
		counter("report_counter_total", "A counter that a local program reports.",
			func(r reported) reading { return r.counter }),
	),
	each(reportOverflow, nil,
		gauge("report_values_omitted", "Reported metrics and counters that are past the limit, and have no series.", is[int]),
	),
}
