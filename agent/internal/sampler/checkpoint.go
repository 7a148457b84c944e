package sampler

import (
	"encoding/json"

	"github.com/outvane/outvane/agent/internal/conditions"
	"github.com/outvane/outvane/topics"
)

// Where the store keeps the conditions across a restart, and where the first release did.
const (
	checkpointKey   = "conditionCheckpoint"
	firstReleaseKey = "conditions"
)

// loadCheckpoint returns the last run's checkpoint. Without one, each condition starts afresh.
func (s *Sampler) loadCheckpoint(bootID string) (checkpoint conditions.Checkpoint) {
	if json.Unmarshal(s.Uplink.LoadValue(checkpointKey), &checkpoint) == nil {
		return checkpoint
	}
	var old []topics.Condition
	_ = json.Unmarshal(s.Uplink.LoadValue(firstReleaseKey), &old) // a new device has neither
	return conditions.Migrate(old, bootID)
}

// restoreConditions starts the evaluator from the last run's checkpoint. If the disk could not be read at first, it starts it again later.
func (s *Sampler) restoreConditions(bootID string) {
	if loaded := s.Uplink.Loaded(); s.evaluator == nil || loaded && !s.restored {
		s.evaluator, s.restored = conditions.New(s.loadCheckpoint(bootID)), loaded
	}
}

// saveConditions stores the checkpoint if it has changed. It can change while the state stays the same, since a condition shows only the first of its faults.
func (s *Sampler) saveConditions() {
	if s.restored && !s.evaluator.Matches(s.saved) {
		s.saved = s.evaluator.Checkpoint()
		stored, _ := json.Marshal(s.saved)
		_ = s.Uplink.SaveValueSoon(checkpointKey, stored) // only an unread disk is refused
	}
}
