package objects

import (
	"iter"

	"github.com/outvane/outvane/bridge/internal/controllers/objects/checkpoints"
	"github.com/outvane/outvane/bridge/internal/rollout"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// rolloutFleet implements [rollout.Fleet] for one object.
type rolloutFleet struct {
	o    Options
	kind *kind
	ref  topics.ObjectRef
	uid  string
	was  assignmentRecord
}

func (f rolloutFleet) Devices() iter.Seq2[string, map[string]string] {
	return func(yield func(string, map[string]string) bool) {
		for device := range f.o.Devices.All() {
			if f.o.Client.Owns(device) && !yield(device.Name, device.Labels) {
				return
			}
		}
	}
}

func (f rolloutFleet) Foreign(name string) bool {
	device := f.o.Devices.Get(name)
	return device != nil && !f.o.Client.Owns(device)
}

func (f rolloutFleet) Holds(name string) bool { return f.was.devices.Has(name) }

func (f rolloutFleet) Observe(name string, generation int64) rollout.Observation {
	d, known := f.o.Fleet.Device(name)
	reported := f.o.Fleet.DeviceReports(name, f.ref, f.uid)
	o := rollout.Observation{LastSeen: d.LastSeen}
	if d.State != nil {
		o.Heartbeat = d.State.HeartbeatPeriod()
	}
	switch {
	case !known || d.Liveness.Offline():
		o.Link = rollout.Offline
	case d.Liveness == fleet.Unreachable:
		o.Link = rollout.Unreachable
	case d.Liveness == fleet.Pending || !reported.Settled:
		o.Link = rollout.Awaited
	case f.kind.name == kinds.EdgeConfigName && (d.State == nil || !d.State.EdgeConfig):
		o.Link = rollout.Unsupported
	case generation == 0:
		o.Link, o.Message = rollout.Online, "it has yet to delete the object"
		o.Healthy = !f.was.devices.Has(name) && (!f.was.withdrawn.Has(name) || f.o.Fleet.Deleted(name, f.ref))
	default:
		o.Link, o.Syncing = rollout.Online, !reported.Complete
		o.Health = f.kind.Health(rules.Device{Name: name, Reports: checkpoints.In(nil).Reports(f.kind.Rule, reported)}, generation)
	}
	return o
}
