package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkloadFault is a span of time in which a unit or container was failed or crash-looping. Its times are by the device's clock.
type WorkloadFault struct {
	// Either unit or container.
	Kind string `json:"kind"`
	// The name of the unit or container.
	Name string `json:"name"`
	// Either failed or crashLooping, whichever came last.
	State string `json:"state"`
	// When it began.
	Since *metav1.Time `json:"since,omitempty"`
	// Restarts after a crash, up to lastRestart.
	Restarts int64 `json:"restarts,omitempty"`
	// The time of the last restart that is counted.
	LastRestart *metav1.Time `json:"lastRestart,omitempty"`
	// The exit status of the last crash, or 128 plus the signal.
	ExitCode *int64 `json:"exitCode,omitempty"`
	// What the exit code does not say, such as oom-kill, watchdog or timeout.
	Cause string `json:"cause,omitempty"`
	// When it ended. It is absent while the fault lasts.
	Ended *metav1.Time `json:"ended,omitempty"`
	// The state that followed, such as running or stopped. It is absent if the settings left the workload out.
	EndState string `json:"endState,omitempty"`
}
