package kinds

import (
	"fmt"

	"github.com/outvane/outvane/topics"
)

// EdgeConfigName is the [Kind.Name] of an EdgeConfig.
const EdgeConfigName = "edgeconfig.outvane.dev"

// AgentSource is the source of the agent's own reports. No other counts for an EdgeConfig.
const AgentSource = "outvane-agent"

// ConfigStatus is the status of the agent's report about an EdgeConfig. The
// report's observedGeneration is the wanted generation: the one that the device holds, even if it does not run it.
type ConfigStatus struct {
	// Phase is of the wanted generation: Pending while it is tried, Ready once it is kept, and Failed once it is given up.
	Phase string `json:"phase"`
	// Message says why it is Pending or Failed.
	Message string `json:"message,omitempty"`
	// Reverted, beside Failed, says that the agent ran the settings and went back, rather than refused them.
	Reverted bool `json:"reverted,omitempty"`
	// Running is the generation in force, and Failed the last that was given up. Zero is none.
	Running int64 `json:"running,omitempty"`
	Failed  int64 `json:"failed,omitempty"`
	// Pinned are the keys of this EdgeConfig that a flag or a variable overrides.
	Pinned []string `json:"pinned,omitempty"`
}

// ParseEdgeConfig reads a report about an EdgeConfig.
func ParseEdgeConfig(r topics.ReportBody) (status ConfigStatus, err error) {
	if err := decode("status", r.Status, &status); err != nil {
		return status, err
	}
	switch status.Phase {
	case PhasePending, PhaseReady, PhaseFailed:
		return status, nil
	}
	return status, fmt.Errorf("status.phase: found %.40q: use Pending, Ready or Failed", status.Phase)
}
