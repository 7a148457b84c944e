// Package availability works out from stored history when each device was up, and why it was not.
// It reads through a [Querier], so the operator's tool and the bridge get the same answers from any store.
//
// A month of [UpMetric] for 10,000 devices is 432 million points, and a query for raw points shows no
// stale marker. So the bridge also writes each change as a point of its own, and this package reads those.
package availability

import (
	"strings"
	"time"
)

// The series that the bridge writes about its fleet.
const (
	UpMetric   = "outvane_device_up"
	DownMetric = "outvane_device_down"
	InfoMetric = "outvane_device_info"
	// ChangeMetric has a point for each change of a device's [State].
	ChangeMetric = "outvane_device_liveness_change"
	// RecordingMetric says that every change from its value, a Unix time, up to its own time has been written.
	RecordingMetric = "outvane_fleet_recording_since_timestamp_seconds"
)

// RecordingPeriod is the longest time between two points of [RecordingMetric].
const RecordingPeriod = 15 * time.Second

// State is how the bridge judged a device. The numbers are stored.
type State int

// The values of State.
const (
	Unjudged State = 0
	Online   State = 1
	Stopped  State = 2 // its agent announced that it was stopping
	Lost     State = 3 // its connection broke, or it fell silent
)

// Down reports whether the device was known to be offline.
func (s State) Down() bool { return s == Stopped || s == Lost }

// Reason is the value of [DownMetric]'s label, for a state that is down.
func (s State) Reason() string {
	if s == Stopped {
		return "AgentStopped"
	}
	return "LinkLost"
}

// DeviceLabelPrefix starts the keys of an EdgeDevice's labels that came from the device or its enrolment.
const DeviceLabelPrefix = "device.outvane.dev/"

// LabelName returns the name that a device's label has on [InfoMetric]: label_site for
// site, and for device.outvane.dev/site too.
func LabelName(key string) string { return FullLabelName(strings.TrimPrefix(key, DeviceLabelPrefix)) }

// FullLabelName is [LabelName] with the key's prefix left in.
func FullLabelName(key string) string {
	return "label_" + strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, key)
}
