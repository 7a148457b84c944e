package agent

import (
	"github.com/outvane/outvane/agent/internal/causes"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// causeRecorder finds the causes of reboots and outages, and records them through the uplink.
type causeRecorder struct {
	host    causes.Host
	uplink  *uplink.Uplink
	reboots *causes.Reboots
	outages *causes.Outages
}

// newUplinkWithCauses reads the evidence first, since the uplink records a reboot as it starts.
func newUplinkWithCauses(buffer *store.Store, o uplink.Options) (*uplink.Uplink, *causeRecorder) {
	e := &causeRecorder{host: causes.ThisHost()}
	e.reboots = causes.NewReboots(e.host, o.BootID)
	o.ExplainReboot, o.ClockIsSet = e.reboots.Explain, e.host.ClockIsSet(o.Clock.Now, o.Clock.Monotonic)
	e.uplink = uplink.New(buffer, o)
	e.outages = causes.NewOutages(causes.OutageOptions{Now: o.Clock.Monotonic, TimeAt: e.uplink.TimeAt, NoCarrier: e.host.NoCarrier, Record: e.uplink.Event})
	return e.uplink, e
}

// latest returns the last reboot and outage, and records any outage event that is due. It is called with each sample.
func (e *causeRecorder) latest() (*topics.Reboot, *topics.LastOutage) {
	e.outages.Tick()
	return e.reboots.Last(), e.outages.Last()
}

// commitAtStop saves the buffer, with a note that the agent was stopped. Only then does it ask
// the init system whether the machine is shutting down, since the answer may be slow.
func (e *causeRecorder) commitAtStop() {
	leaveNote := func(shutdown bool) {
		if note := e.reboots.Stopping(shutdown); note != nil {
			_ = e.uplink.SaveValueSoon(uplink.RebootNote, note) // it fails only while the disk has not been read
		}
		e.uplink.Commit()
	}
	e.outages.Stop()
	leaveNote(false)
	if e.host.ShuttingDown() {
		leaveNote(true)
	}
}
