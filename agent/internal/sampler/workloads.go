package sampler

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/topics"
)

// workloadFaultsKey is where the store keeps them across a restart.
const workloadFaultsKey = "workloadFaults"

// workloadState is the last result of the watcher, and what the store has of it.
type workloadState struct {
	workloads.Result
	restored bool
	saved    []topics.WorkloadFault
}

// readWorkloads adds the units and containers to the readings, and records their events.
func (s *Sampler) readWorkloads(ctx context.Context, c *settings.Settings, readings *topics.Readings) {
	w := &s.workloads
	if !w.restored && s.Uplink.Loaded() {
		_ = json.Unmarshal(s.Uplink.LoadValue(workloadFaultsKey), &w.saved) // most devices have none
		s.Workloads.Restore(w.saved)
		w.restored = true
	}
	w.Result = s.Workloads.Read(ctx, c.Workloads(), readings)
	if c.PublishUnitLogs {
		s.attachLogs(ctx, w.Events)
	}
	for _, event := range w.Events {
		s.Uplink.Event(event)
	}
	if w.restored && len(w.Faults)+len(w.saved) > 0 && !reflect.DeepEqual(w.Faults, w.saved) {
		w.saved = w.Faults
		stored, _ := json.Marshal(w.Faults)
		_ = s.Uplink.SaveValueSoon(workloadFaultsKey, stored) // only an unread disk is refused
	}
}
