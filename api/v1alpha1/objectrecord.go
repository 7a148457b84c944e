package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// VerifyPeriod is how often the bridge moves an object's lastVerifiedTime on, budget allowing.
	VerifyPeriod = time.Minute
	// MaxStaleDevices bounds [ObjectEvidence.StaleDevices].
	MaxStaleDevices = 50
)

// ObjectEvidence says what an object's status rests on, since other projects' kinds have no place for that.
type ObjectEvidence struct {
	// The generation of the object that its status speaks of.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// When the bridge last checked the object's status against its devices.
	LastVerifiedTime *metav1.Time `json:"lastVerifiedTime,omitempty"`
	// The first 50 of the object's devices that were stale then.
	// +listType=atomic
	StaleDevices []string `json:"staleDevices,omitempty"`
}
