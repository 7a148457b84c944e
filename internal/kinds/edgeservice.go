package kinds

import (
	"fmt"

	"github.com/outvane/outvane/topics"
)

// The phases of a program that serves an EdgeService.
const (
	PhasePending = "Pending"
	PhaseReady   = "Ready"
	PhaseFailed  = "Failed"
)

// ServiceStatus is the status of a report about an EdgeService.
type ServiceStatus struct {
	Phase   string `json:"phase"` // empty if the source only measures
	Message string `json:"message"`
}

// ParseEdgeService reads a report about an EdgeService, its counters aside.
func ParseEdgeService(r topics.ReportBody) (status ServiceStatus, err error) {
	if err := decode("status", r.Status, &status); err != nil {
		return status, err
	}
	switch status.Phase {
	case "", PhasePending, PhaseReady, PhaseFailed:
		return status, checkNames("metrics", r.Metrics)
	}
	return status, fmt.Errorf("status.phase: found %.40q: use Pending, Ready or Failed", status.Phase)
}
