package v1alpha1

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VerifyPeriod is how often the bridge advances an object's lastVerifiedTime, if its write budget allows.
const VerifyPeriod = time.Minute

// ObjectEvidence says what an object's status rests on, since other projects' kinds have no place for that.
type ObjectEvidence struct {
	// The generation of the object that its status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// When the bridge last checked the object's status against its devices.
	LastVerifiedTime *metav1.Time `json:"lastVerifiedTime,omitempty"`
	FaultRecord      `json:",inline"`
}

// FaultRecord lists the devices at fault for a kind that is not ours. While they
// keep changing it may lag behind the status, though not behind lastVerifiedTime.
type FaultRecord struct {
	DeviceFaults `json:",inline"`
	// How many devices the object had when devicesAtFault was written.
	Assigned int32 `json:"assigned,omitempty"`
	// A digest of the message that the object's main condition, such as EdgeReady, had when devicesAtFault was written.
	// It is set only if that condition was false, and shows whether the list lags.
	ConditionDigest string `json:"conditionDigest,omitempty"`
}

// ConditionDigest returns [FaultRecord.ConditionDigest] for a condition's message.
func ConditionDigest(message string) string {
	sum := sha256.Sum256([]byte(message))
	return hex.EncodeToString(sum[:8])
}

// WorkerFailures keeps Sedna's failed workers, so that one that stops reporting does not count as recovered.
type WorkerFailures struct {
	// The workers that failed, and have not recovered, been withdrawn or been replaced.
	// +listType=atomic
	FailedWorkers []FailedWorker `json:"failedWorkers,omitempty"`
	// True if there may be others, such as when they are too many to list.
	UnlistedFailedWorkers bool `json:"unlistedFailedWorkers,omitempty"`
}

// FailedWorker is one failed worker of a Sedna service.
type FailedWorker struct {
	// The device that it ran on.
	Device string `json:"device"`
	// The worker's name.
	Source string `json:"source"`
	// The generation of the service at which it failed.
	Generation int64 `json:"generation"`
}
