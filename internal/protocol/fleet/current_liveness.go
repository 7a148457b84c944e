package fleet

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/topics"
)

// CurrentLiveness is what the bridge can say of a device on current evidence. A status keeps its last
// value through a short break in that evidence, and history must not.
type CurrentLiveness struct {
	Name string
	// Liveness is Online, Stopped or Lost, and Pending wherever the bridge cannot tell.
	Liveness Liveness
	// Earlier is what [Fleet.Expect] was told of it.
	Earlier Liveness
	State   *topics.State // nil until it is heard
}

// AppendCurrentLiveness appends every device, in no order.
func (f *Fleet) AppendCurrentLiveness(all []CurrentLiveness) []CurrentLiveness {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.opts.Now()
	for _, d := range f.devices {
		j := CurrentLiveness{Name: d.Name, Earlier: d.expectedAs, State: d.State}
		if f.hasEvidence(d, now) {
			j.Liveness = d.Liveness
		}
		all = append(all, j)
	}
	return all
}

// LivenessOf returns the Liveness of one device as [CurrentLiveness] has it.
func (f *Fleet) LivenessOf(name string) Liveness {
	f.mu.Lock()
	defer f.mu.Unlock()
	if d := f.devices[name]; d != nil && f.hasEvidence(d, f.opts.Now()) {
		return d.Liveness
	}
	return Pending
}

// hasEvidence reports whether the device's liveness still holds after the last break in the bridge's path, in which it may have come or gone.
func (f *Fleet) hasEvidence(d *device, now time.Time) bool {
	p := &f.path
	switch {
	case !p.reachable || p.cutOff != "":
		return false
	case d.Liveness.Offline():
		return f.presenceOffline[d.Name] || p.verified.Sub(p.since) > d.Timeout()
	case d.Liveness != Online || d.Duplicate:
		return false
	}
	heartbeatDue := now.Sub(d.LastSeen) > d.HeartbeatPeriod+liveness.WillGrace
	return !d.LastSeen.Before(p.since) || !heartbeatDue && !f.presenceOffline[d.Name]
}
