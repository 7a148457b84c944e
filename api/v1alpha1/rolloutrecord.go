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
	// The devices that the revision is assigned to by name.
	// +listType=atomic
	Devices []string `json:"devices,omitempty"`
	// The devices that the revision is assigned to by label. An empty selector selects all, and an absent one selects none.
	Selector *string `json:"selector,omitempty"`
}

// RolloutRecord is all that a bridge needs to carry on with a rollout. It is one
// object, so that it changes atomically, and it is saved before anything is sent to a device.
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
	// How long every device of the latest wave has been seen healthy.
	SoakedSeconds int64 `json:"soakedSeconds,omitempty"`
	// The devices that are in a wave, or on another revision than the stable one.
	// +listType=atomic
	Groups []DeviceGroup `json:"groups,omitempty"`
	// The first 50 failures, with their messages.
	// +listType=atomic
	Failures []DeviceFault `json:"failures,omitempty"`
}

// WaveRecord is a wave that has begun.
type WaveRecord struct {
	// The running total that the spec asked for.
	Target string `json:"target"`
	// The target as a number of devices, when the wave began.
	Total int32 `json:"total"`
	// True once the wave takes no more devices.
	Full bool `json:"full,omitempty"`
	// When the wave began.
	StartTime metav1.Time `json:"startTime"`
	// When the wave finished its soak.
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}

// DeviceGroup is a set of devices that have the same state in a rollout.
type DeviceGroup struct {
	// The revision that they are given.
	Revision int64 `json:"revision,omitempty"`
	// The wave that gave them the revision, or 0 if no wave of this rollout did.
	Wave int32 `json:"wave,omitempty"`
	// True if they came after the last wave was full, so that it does not wait for them.
	Late bool `json:"late,omitempty"`
	// True if they have been healthy for the whole soak.
	Soaked bool `json:"soaked,omitempty"`
	// The reason for which they count as failures.
	Failure string `json:"failure,omitempty"`
	// True if the operator has resumed the rollout in spite of their failure.
	Excused bool `json:"excused,omitempty"`
	// The first 8 bytes of the SHA-256 of each name, so that the largest fleet fits in one object.
	Devices []byte `json:"devices"`
}
