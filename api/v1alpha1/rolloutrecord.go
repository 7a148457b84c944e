package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// RolloutLabel marks the EdgeReports that hold a [RolloutRecord] or a [RevisionRecord]. Its value is the object's uid.
const RolloutLabel = "outvane.dev/rollout"

// RevisionRecord is the content of one revision. It never changes.
type RevisionRecord struct {
	// Its number.
	Revision int64 `json:"revision"`
	// A digest of the other fields, as in the object's status.rollout.history.
	Digest string `json:"digest"`
	// The spec that devices receive: the object's, less rollout and selector.
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec runtime.RawExtension `json:"spec"`
	// The devices that it is for by name.
	// +listType=atomic
	Devices []string `json:"devices,omitempty"`
	// The devices that it is for by label. Empty selects all, and absent none.
	Selector *string `json:"selector,omitempty"`
}

// RolloutRecord is all that a bridge needs to carry on with a rollout. It is one
// object, so that it changes all at once, and it is saved before any device is told.
type RolloutRecord struct {
	// The stored revisions, oldest first. The last is the spec's.
	// +listType=atomic
	Revisions []RevisionSummary `json:"revisions,omitempty"`
	// The revision that is being rolled out.
	Target int64 `json:"target,omitempty"`
	// The revision of each device that is in no group.
	Stable int64 `json:"stable,omitempty"`
	// True if devices had the object before it had revisions. Revision 0 then means that they keep what they have.
	Adopted bool `json:"adopted,omitempty"`
	// When the rollout began.
	StartTime metav1.Time `json:"startTime"`
	// When it was complete.
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
	// Set while the rollout is halted: the spec's maxFailures at that time.
	HaltedAt string `json:"haltedAt,omitempty"`
	// The last value of the annotation outvane.dev/resume that was acted on.
	Resume string `json:"resume,omitempty"`
	// The waves that have begun.
	// +listType=atomic
	Waves []WaveRecord `json:"waves,omitempty"`
	// How long every device of the last of them has been seen healthy.
	SoakedSeconds int64 `json:"soakedSeconds,omitempty"`
	// The devices that are in a wave, or on another revision than the stable one.
	// +listType=atomic
	Groups []DeviceGroup `json:"groups,omitempty"`
	// What the first 50 failures said.
	// +listType=atomic
	Failures []DeviceFault `json:"failures,omitempty"`
}

// WaveRecord is a wave that has begun.
type WaveRecord struct {
	// The running total that the spec asked for.
	Target string `json:"target"`
	// What that came to when the wave began.
	Total int32 `json:"total"`
	// True once the wave takes no more devices.
	Full bool `json:"full,omitempty"`
	// When the wave began.
	StartTime metav1.Time `json:"startTime"`
	// When it had soaked.
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}

// DeviceGroup is the devices that are alike in a rollout.
type DeviceGroup struct {
	// The revision that they are given.
	Revision int64 `json:"revision,omitempty"`
	// The wave that gave it to them, or 0 if none of this rollout did.
	Wave int32 `json:"wave,omitempty"`
	// True if they came after the last wave was full, so that it does not wait for them.
	Late bool `json:"late,omitempty"`
	// True if they have been healthy for the whole soak.
	Soaked bool `json:"soaked,omitempty"`
	// The reason for which they count as failures.
	Failure string `json:"failure,omitempty"`
	// True if the operator has resumed the rollout in spite of that.
	Excused bool `json:"excused,omitempty"`
	// The first 8 bytes of the SHA-256 of each name, so that the largest fleet fits in one object.
	Devices []byte `json:"devices"`
}
