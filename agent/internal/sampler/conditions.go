package sampler

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/topics"
)

// evaluateConditions returns all the device's conditions, and those that have just changed.
func (s *Sampler) evaluateConditions(cfg *settings.Settings, bootID string, readings topics.Readings) (all, changed []topics.Condition) {
	s.restoreConditions(bootID)
	buffer := s.Uplink.Health()
	return s.evaluator.Evaluate(conditions.Input{
		Now: time.Now(), BootID: bootID, Readings: readings, Checks: s.Checks.Results(), Workloads: s.workloads.Result,
		Thresholds: s.certificate.thresholds(cfg.Thresholds), Mounts: cfg.OnlyMounts(), StorageMount: cfg.StorageMount, NVMLOff: cfg.NVMLHelper == "off",
		BufferFill: buffer.Fill, BufferError: buffer.DiskError, HistoryRefusal: s.Uplink.HistoryRefusal(),
		ReportSetAside: s.Uplink.OversizedReports(), ClockOffset: s.Uplink.ClockOffset(),
		CertificateExpiry: s.certificate.expiry, IdentityProblems: s.certificate.identity.Problems,
	})
}

func (s *Sampler) recordConditionEvents(changed []topics.Condition) {
	for _, condition := range changed {
		message := fmt.Sprintf("%s is %s: %s", condition.Type, strings.ToLower(condition.Value()), cmp.Or(condition.Message, condition.Reason))
		s.Uplink.Event(topics.Event{Type: topics.ConditionChanged, Message: message, Condition: &condition, Processes: s.diagnostics.processes[condition.Type]})
	}
}

// trueConditions returns the types of the conditions that are true. It leaves out a
// condition that was no fault before, and is now unknown because its source does not answer.
func trueConditions(all []topics.Condition) (types []string) {
	for _, condition := range all {
		if condition.Status && condition.Reason != topics.NoAnswer {
			types = append(types, condition.Type)
		}
	}
	return types
}
