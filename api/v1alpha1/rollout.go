package v1alpha1

import (
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The annotations that steer a rollout. They leave the spec alone, so a GitOps tool has nothing to put back.
const (
	// PausedAnnotation, unless it is "false", keeps a change from reaching any more devices.
	PausedAnnotation = "outvane.dev/paused"
	// ResumeAnnotation excuses the failures so far whenever it gets a new value, and so lets a halted rollout go on.
	ResumeAnnotation = "outvane.dev/resume"
	// UndoAnnotation holds an [Undo].
	UndoAnnotation = "outvane.dev/undo"
	// ChangeCauseAnnotation is kubectl's. A revision keeps the value that it was made with.
	ChangeCauseAnnotation = "kubernetes.io/change-cause"
)

// Undo gives the devices revision To for as long as the spec is revision From. Revision 0 is no object at all.
//
// +kubebuilder:object:generate=false
type Undo struct{ From, To int64 }

// String returns the value of [UndoAnnotation].
func (u Undo) String() string { return fmt.Sprintf("%d:%d", u.From, u.To) }

// ParseUndo reads the value of [UndoAnnotation].
func ParseUndo(text string) (Undo, error) {
	first, second, _ := strings.Cut(text, ":")
	from, fromErr := strconv.ParseUint(strings.TrimSpace(first), 10, 63)
	to, toErr := strconv.ParseUint(strings.TrimSpace(second), 10, 63)
	if fromErr != nil || toErr != nil {
		return Undo{}, fmt.Errorf("%s is %.40q: write the spec's revision and the one to go back to, as in 7:6", UndoAnnotation, text)
	}
	return Undo{From: int64(from), To: int64(to)}, nil
}

// Rollout says how a change reaches the devices. Editing it changes no device, and restarts nothing.
type Rollout struct {
	// How many devices have the change after each wave: a count, or a percentage of those
	// that are online, rounded up. A last wave takes the rest. The default is [1, "10%", "50%", "100%"].
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:XIntOrString
	// +kubebuilder:validation:items:Pattern=`^(100|[1-9][0-9]?)%$`
	// +kubebuilder:validation:items:XValidation:rule="type(self) == string || (self >= 1 && self <= 1000000)",message="a wave is a count from 1 to 1000000, or a percentage such as 25%"
	Waves []intstr.IntOrString `json:"waves,omitempty"`
	// How long each device of a wave must be healthy on the change before the next wave, as in 90s or 2h. The default is 5m.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) <= duration('720h')",message="write a duration such as 90s, 10m or 2h, of at most 720h"
	// +kubebuilder:validation:Type=string
	Soak *metav1.Duration `json:"soak,omitempty"`
	// How many devices may fail: a count, or a percentage of those in the waves so far, rounded down.
	// One more halts the rollout, and so does a first wave in which all fail. The default is 5%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == string || (self >= 0 && self <= 1000000)",message="write a count from 0 to 1000000, or a percentage such as 5%"
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`
	// How long a device may take to become healthy on the change before it counts as a failure. The default is 10m.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('720h')",message="write a duration such as 90s, 10m or 2h, from 1s to 720h"
	// +kubebuilder:validation:Type=string
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// The devices that go before all others, by the labels of their EdgeDevices.
	First *metav1.LabelSelector `json:"first,omitempty"`
	// A limit on how many devices of one site change at once.
	PerSite *SiteLimit `json:"perSite,omitempty"`
}

// SiteLimit bounds the devices of one site that have been sent a change and have not yet soaked.
type SiteLimit struct {
	// The label of an EdgeDevice that names its site. The devices that lack it count as one site.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Label string `json:"label"`
	// How many may change at once.
	// +kubebuilder:validation:Minimum=1
	Max int32 `json:"max"`
}

// RolloutPhase says whether a rollout is moving.
type RolloutPhase string

// The values of RolloutPhase.
const (
	RolloutProgressing RolloutPhase = "Progressing"
	RolloutPaused      RolloutPhase = "Paused"
	RolloutHalted      RolloutPhase = "Halted"
	RolloutComplete    RolloutPhase = "Complete"
)

// The reasons of the conditions Ready and Stalled on an object with a rollout.
const (
	ReasonRolloutProgressing = "RolloutProgressing"
	ReasonRolloutPaused      = "RolloutPaused"
	ReasonRolloutHalted      = "RolloutHalted"
	ReasonRolloutComplete    = "RolloutComplete"
	ReasonRolloutUndone      = "RolloutUndone"
)

// The reasons of a [DeviceFault] in a rollout, beside [FaultFailed].
const (
	FaultReverted    = "Reverted"    // it went back to its earlier settings by itself
	FaultWentDark    = "WentDark"    // it went offline after it was sent the change
	FaultTimedOut    = "TimedOut"    // it was not healthy on the change in time
	FaultWaiting     = "Waiting"     // its turn has not come
	FaultUnsupported = "Unsupported" // its agent does not support EdgeConfigs
)

// RolloutStatus says how far a change has come.
type RolloutStatus struct {
	// Progressing, Paused, Halted or Complete.
	Phase RolloutPhase `json:"phase"`
	// What the rollout is waiting for, or how it ended. For people.
	Message string `json:"message,omitempty"`
	// The revision that is being rolled out. Revisions count from 1, and 0 is no object at all.
	Revision int64 `json:"revision"`
	// The revision of the current spec. It differs from revision while an undo is in force.
	SpecRevision int64 `json:"specRevision"`
	// The last revision whose rollout was complete. New devices get it.
	StableRevision int64 `json:"stableRevision"`
	// The values of the annotations outvane.dev/resume and outvane.dev/undo that this status takes into account.
	ObservedResume string `json:"observedResume,omitempty"`
	// See observedResume.
	ObservedUndo string `json:"observedUndo,omitempty"`
	// When the rollout began.
	StartTime metav1.Time `json:"startTime"`
	// When it was complete.
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
	// The wave in progress, from 1, or 0 before the first.
	Wave int32 `json:"wave"`
	// Every wave, past and to come.
	// +listType=atomic
	Waves []WaveStatus `json:"waves,omitempty"`
	// The soak in force.
	SoakSeconds int64 `json:"soakSeconds"`
	// How much of the soak the slowest device of the wave has done, in steps of a tenth of the soak.
	SoakedSeconds int64 `json:"soakedSeconds"`
	// How many failures are allowed at present.
	MaxFailures int32 `json:"maxFailures"`
	// How many of the failures a resume has excused. They do not count against maxFailures.
	Excused       int32 `json:"excused"`
	RolloutCounts `json:",inline"`
	// The first 50 failures, by name, with the excused ones last.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	Failures []DeviceFault `json:"failures,omitempty"`
	// The stored revisions, oldest first.
	// +listType=atomic
	History []RevisionSummary `json:"history,omitempty"`
}

// RolloutCounts puts each device in exactly one class.
type RolloutCounts struct {
	// The sum of the next six counts.
	Devices int32 `json:"devices"`
	// The devices that are healthy on the revision.
	Updated int32 `json:"updated"`
	// The devices that have been sent the revision, and are not healthy on it yet.
	Updating int32 `json:"updating"`
	// The devices that are online, and whose turn has not come.
	Waiting int32 `json:"waiting"`
	// The devices that have failed on the revision.
	Failed int32 `json:"failed"`
	// The devices that are offline, and do not count as failures.
	Offline int32 `json:"offline"`
	// The devices whose agent is too old for this kind.
	Unsupported int32 `json:"unsupported"`
}

// WaveStatus is one wave of a rollout.
type WaveStatus struct {
	// The running total that the spec asks for, such as 1 or 25%.
	Target string `json:"target"`
	// How many devices the wave adds. It is an estimate until the wave begins.
	Size int32 `json:"size"`
	// How many of them have been sent the change.
	Sent int32 `json:"sent"`
	// How many of the wave's devices are healthy on the change.
	Updated int32 `json:"updated"`
	// How many have failed.
	Failed int32 `json:"failed"`
	// The first 20 devices that have been sent the change, by name.
	// +listType=atomic
	Devices []string `json:"devices,omitempty"`
	// When the wave began.
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// When the wave finished its soak.
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}

// RevisionSummary describes a stored revision. Its content is in an EdgeReport: see [RevisionRecord].
type RevisionSummary struct {
	// Its number.
	Revision int64 `json:"revision"`
	// The metadata.generation that devices see, and report on. Revisions that differ only in their devices share one.
	Generation int64 `json:"generation"`
	// A digest of its content.
	Digest string `json:"digest"`
	// When the bridge first saw it.
	Time metav1.Time `json:"time"`
	// The annotation kubernetes.io/change-cause at that time.
	ChangeCause string `json:"changeCause,omitempty"`
	// The phase that its last rollout reached, or Superseded if another began while it was moving.
	Outcome string `json:"outcome,omitempty"`
}

// OutcomeSuperseded is the one [RevisionSummary.Outcome] that is not a [RolloutPhase].
const OutcomeSuperseded = "Superseded"
