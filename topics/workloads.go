package topics

import (
	"cmp"
	"fmt"
	"time"
)

// Unit is a systemd unit that the setting units names.
type Unit struct {
	Name                string   `json:"name" label:"unit"`                                                      // The unit's name, with its suffix.
	State               string   `json:"state"`                                                                  // One of running, starting, restarting, stopped, missing, failed and crashLooping.
	Restarts            *int64   `json:"restarts,omitempty" counter:"unit_restarts_total"`                       // Times that systemd has restarted the service by itself.
	OOMKills            int64    `json:"oomKills,omitempty" counter:"unit_oom_kills_total"`                      // Runs of the service that the agent has seen end for lack of memory.
	LastExitCode        *int64   `json:"lastExitCode,omitempty" gauge:"unit_last_exit_code"`                     // How the service last ended: its exit status, or 128 plus the signal.
	LastExitUnixSeconds *int64   `json:"lastExitUnixSeconds,omitempty" gauge:"unit_last_exit_timestamp_seconds"` // When the service last ended, by the device's clock.
	CPUCores            *float64 `json:"cpuCores,omitempty" gauge:"unit_cpu_cores"`                              // Cores that the service uses.
	MemoryBytes         *int64   `json:"memoryBytes,omitempty" gauge:"unit_memory_bytes"`                        // Memory that the service uses, with its page cache.
}

// Container is a container that the setting containers names.
type Container struct {
	Name                string   `json:"name" label:"container"`                                                      // The container's name. In a pod it is NAMESPACE/POD/CONTAINER.
	State               string   `json:"state"`                                                                       // As a unit's, or paused.
	Image               string   `json:"image,omitempty"`                                                             // The image, as the runtime names it.
	Restarts            *int64   `json:"restarts,omitempty" counter:"container_restarts_total"`                       // Times that the container's restart policy has restarted it.
	OOMKills            int64    `json:"oomKills,omitempty" counter:"container_oom_kills_total"`                      // Runs of the container that the agent has seen end for lack of memory.
	LastExitCode        *int64   `json:"lastExitCode,omitempty" gauge:"container_last_exit_code"`                     // How the container last ended: its exit status, or 128 plus the signal.
	LastExitUnixSeconds *int64   `json:"lastExitUnixSeconds,omitempty" gauge:"container_last_exit_timestamp_seconds"` // When the container last ended, by the device's clock.
	CPUCores            *float64 `json:"cpuCores,omitempty" gauge:"container_cpu_cores"`                              // Cores that the container uses.
	MemoryBytes         *int64   `json:"memoryBytes,omitempty" gauge:"container_memory_bytes"`                        // Memory that the container uses, less its inactive page cache.
}

// The states of a workload: a [Unit] or a [Container].
const (
	StateRunning      = "running"
	StateStarting     = "starting"
	StateRestarting   = "restarting" // it has ended, and waits for its restart
	StatePaused       = "paused"
	StateStopped      = "stopped"
	StateMissing      = "missing" // the settings give its exact name, and no workload has that name
	StateFailed       = "failed"
	StateCrashLooping = "crashLooping"
)

// WorkloadKind says whether a workload is a unit or a container.
type WorkloadKind string

// The kinds of workload.
const (
	UnitWorkload      WorkloadKind = "unit"
	ContainerWorkload WorkloadKind = "container"
)

// The types of an [Event] that has a [WorkloadFault].
const (
	WorkloadFailed     EventType = "WorkloadFailed"
	WorkloadFaultEnded EventType = "WorkloadFaultEnded"
)

// NoAnswer is the reason of a condition that is unknown because its source cannot be queried, and that was not a fault before.
const NoAnswer = "NoAnswer"

// MaxWorkloadFaults bounds [State.WorkloadFaults].
const MaxWorkloadFaults = 16

// WorkloadFault is a span of time in which a unit or container was failed or crash-looping. Its times are by the device's clock.
type WorkloadFault struct {
	Kind WorkloadKind `json:"kind"`
	Name string       `json:"name"`
	// State is [StateFailed] or [StateCrashLooping], whichever came last.
	State string    `json:"state"`
	Since time.Time `json:"since"`
	// Restarts counts the restarts after a crash, from Since to LastRestart.
	Restarts    int64     `json:"restarts,omitempty"`
	LastRestart time.Time `json:"lastRestart,omitzero"`
	// ExitCode is that of the last crash: its exit status, or 128 plus the signal.
	ExitCode *int64 `json:"exitCode,omitempty"`
	// Cause is systemd's name for the last crash, where ExitCode does not show it: oom-kill (also used for containers), watchdog or timeout.
	Cause string `json:"cause,omitempty"`
	// Ended is zero while the fault lasts. EndState is the state that followed it.
	Ended    time.Time `json:"ended,omitzero"`
	EndState string    `json:"endState,omitempty"`
}

// Describe names the workload and says what happened, with its times in a zone.
func (f WorkloadFault) Describe(zone *time.Location) string {
	return fmt.Sprintf("%s %s %s", f.Kind, f.Name, f.Detail(zone))
}

// Detail is [WorkloadFault.Describe] without the name.
func (f WorkloadFault) Detail(zone *time.Location) (text string) {
	at := func(t time.Time) string { return t.In(zone).Format("2006-01-02 15:04:05 MST") }
	restarts := fmt.Sprintf("%d restarts from %s to %s", f.Restarts, at(f.Since), at(f.LastRestart))
	if f.Restarts == 1 {
		restarts = "1 restart at " + at(f.LastRestart)
	}
	switch {
	case f.State == StateCrashLooping:
		text = "crash-looped, with " + restarts
	case f.Restarts > 0:
		text = "failed after " + restarts
	default:
		text = "failed at " + at(f.Since)
	}
	if f.ExitCode != nil {
		text += fmt.Sprintf(", exit code %d", *f.ExitCode)
	}
	if f.Cause != "" {
		text += " (" + f.Cause + ")"
	}
	if !f.Ended.IsZero() {
		text += fmt.Sprintf("; %s at %s", cmp.Or(f.EndState, "no longer watched"), at(f.Ended))
	}
	return text
}

func (f WorkloadFault) validate() error {
	return cmp.Or(checkText("name", string(f.Kind), f.Name, f.State, f.Cause, f.EndState), checkAmounts(f.Restarts))
}

func validateWorkloadFaults(faults []WorkloadFault) (err error) {
	if len(faults) > MaxWorkloadFaults {
		return fmt.Errorf("workloadFaults: there are more than %d", MaxWorkloadFaults)
	}
	for _, f := range faults {
		err = cmp.Or(err, in("workloadFaults", f.validate()))
	}
	return err
}
