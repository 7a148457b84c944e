package topics

import "time"

// Stamp numbers and dates a record: a sample or an event.
type Stamp struct {
	// RunID is random for each run of the agent, and Seq counts its records from 1.
	RunID string    `json:"runId"`
	Seq   uint64    `json:"seq"`
	Time  time.Time `json:"time"`
	// TimeEstimated marks a record of a boot that never learned the time. Its order and its spacing within that boot are true.
	TimeEstimated bool `json:"timeEstimated,omitempty"`
	// BootID and MonotonicMillis, the time since that boot, serve to correct Time if the device's clock was wrong.
	BootID          string `json:"bootId,omitempty"`
	MonotonicMillis int64  `json:"monotonicMillis,omitempty"`
	// DelayMillis is how long a slow link may take to bring the record. It is there only if the device has checked its clock against the bridge's.
	DelayMillis int64 `json:"delayMillis,omitempty"`
}

// Delay returns DelayMillis, within what a device may claim.
func (s Stamp) Delay() time.Duration {
	return time.Duration(min(max(s.DelayMillis, 0), MaxDelay.Milliseconds())) * time.Millisecond
}

// Sample is one reading of a device, and its heartbeat.
type Sample struct {
	Stamp
	Readings
	// ResourcesUsed is how much of each extended resource is in use, where that is known.
	ResourcesUsed map[string]float64 `json:"resourcesUsed,omitempty"`
	// Conditions lists the types of the conditions that are true.
	Conditions []string `json:"conditions,omitempty"`
	// UnknownConditions lists those that the device cannot evaluate because a reading is missing. One that was a fault is in both lists.
	UnknownConditions []string `json:"unknownConditions,omitempty"`
	// LinkBytesToday is the traffic with the broker since midnight UTC, on a metered link.
	LinkBytesToday *int64 `json:"linkBytesToday,omitempty"`
	Programs
	// Buffer covers the records before this one.
	Buffer  BufferCounts `json:"buffer"`
	Digests Digests      `json:"digests,omitzero"`
	// Brief marks a heartbeat that has only a few readings, and is not a record. A batch follows at once, with the whole sample as its last line.
	Brief bool `json:"brief,omitempty"`
}

// Event is something that happened on a device. In a backlog, the field
// "event" distinguishes it from a sample.
type Event struct {
	Stamp
	Type    EventType `json:"event"`
	Message string    `json:"message,omitempty"`
	// Condition is the new value, for ConditionChanged.
	Condition *Condition `json:"condition,omitempty"`
	// Reboot says why, for Rebooted.
	Reboot *Reboot `json:"reboot,omitempty"`
	// Outage is what the device saw, for LinkOutage.
	Outage *Outage `json:"outage,omitempty"`
	// Processes are the top users of the scarce resource, when a pressure condition turned true.
	Processes []Process `json:"processes,omitempty"`
	// Workload is the fault of WorkloadFailed and WorkloadFaultEnded.
	Workload *WorkloadFault `json:"workload,omitempty"`
	// Log is the last lines of a unit that has failed, if the device's own config allows that.
	Log []string `json:"log,omitempty"`
}

// EventType says what kind of thing happened.
type EventType string

// The types of [Event].
const (
	ConditionChanged EventType = "ConditionChanged"
	Rebooted         EventType = "Rebooted"
	LinkOutage       EventType = "LinkOutage"
	UncleanStop      EventType = "UncleanStop"
	BufferLoss       EventType = "BufferLoss"
)

// BufferCounts say what became of a device's records. Always,
// Produced = Acked + Pending + Dropped.
type BufferCounts struct {
	Produced  uint64                `json:"produced"`
	Acked     uint64                `json:"acked"`
	Pending   uint64                `json:"pending"`
	Dropped   uint64                `json:"dropped"`
	DroppedBy map[DropReason]uint64 `json:"droppedBy,omitempty"`
}

// DropReason says why records were given up.
type DropReason string

// The reasons for a drop.
const (
	DropBufferFull DropReason = "bufferFull" // thinned at the buffer's cap
	DropDiskFailed DropReason = "diskFailed" // thinned in memory while the disk took no writes
	DropDamaged    DropReason = "damaged"    // unreadable on the disk
	DropClock      DropReason = "clock"      // its true time cannot be known; only earlier releases drop for that
	DropTooLarge   DropReason = "tooLarge"   // over the broker's packet limit; only earlier releases drop for that
	DropRejected   DropReason = "rejected"   // history has other values for its time
)
