package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/outvane/outvane/cmd/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// The first three are the bridge's too, so that both come to the same verdict.
const (
	willGrace      = 3 * time.Second // for a device to come straight back
	reconnectGrace = 5 * time.Second // for devices to find a broker that has come back
	minPatience    = 3 * time.Second
	// usualHeartbeat stands in where a device's state has not come.
	usualHeartbeat = 10 * time.Second
	// deadLinkNoticed is the longest that a dead link can look alive: a period
	// until the ping, another for its answer, and the client's polling of both.
	deadLinkNoticed = 2*keepAlive + keepAlive/2
	// maxStall is the longest gap between ticks that does not mean that the viewer was suspended.
	maxStall = 2 * time.Second
)

// hearing is what the viewer knows of its own link. It may not publish a probe, so
// the proof that the link worked at some moment is that a message came after
// it, or that the connection has outlived a ping since.
type hearing struct {
	broken error
	since  time.Time     // from when the viewer has listened without a break
	grace  time.Duration // added to every device's patience, counted from since
	heard  time.Time     // when the last message came
	// proven follows heard one tick behind, so that messages which were held up together all count.
	proven time.Time
	ticked time.Time
}

// pulse is the evidence for a device's liveness.
type pulse struct {
	verdict      Status    // the last status that was no mere doubt
	noticed      time.Time // when a retained message last said that it was online
	connectionID string
	will         time.Time // when the broker said that the connection broke
	stoppedRun   string
	sampled      time.Time
	sampleGap    time.Duration
}

// LinkUp says that the viewer has subscribed.
func (f *Fleet) LinkUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if f.hearing.broken != nil {
		f.hearing.grace = reconnectGrace
	}
	f.hearing.broken, f.hearing.since, f.hearing.ticked = nil, now, now
	f.feed.add(Change{Time: now, Type: LinkChange, Message: "connected to the broker"})
}

// LinkDown says that the viewer's link is down, for which no device is to blame.
func (f *Fleet) LinkDown(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if f.hearing.broken == nil {
		f.feed.add(Change{Time: now, Type: LinkChange, Message: "lost the broker, and will keep trying: " + cause.Error()})
	}
	f.hearing.broken = cause
	f.doubt("this viewer has lost its link to the broker", now)
}

// doubt makes every device that was not known to be gone prove itself again.
func (f *Fleet) doubt(why string, now time.Time) {
	for _, d := range f.devices {
		// A broker that shuts down sends every client's will.
		if d.will = (time.Time{}); !d.gone() {
			f.setStatus(d, Unknown, why, now)
		}
	}
}

// Tick lets time pass.
func (f *Fleet) Tick() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, p := time.Now(), &f.hearing
	if p.broken != nil {
		return
	}
	if now.Sub(p.ticked) > maxStall {
		p.since = now
		f.doubt("this viewer was suspended", now)
	}
	proven := later(p.proven, now.Add(-deadLinkNoticed))
	p.proven, p.ticked = p.heard, now
	for _, d := range f.devices {
		if !d.gone() {
			f.judge(d, proven, now)
		}
	}
}

func (d *device) gone() bool { return d.Status == Lost || d.Status == Stopped }

func (d *device) patience() time.Duration { return max(3*d.heartbeat(), minPatience) }

func (d *device) heartbeat() time.Duration {
	if state := cmp.Or(d.State, d.agents.latest); state != nil {
		return state.Heartbeat()
	}
	return max(usualHeartbeat, d.sampleGap)
}

func (f *Fleet) judge(d *device, proven, now time.Time) {
	if !d.will.IsZero() && now.Sub(d.will) > willGrace {
		f.setStatus(d, Lost, brokeReason, now)
		return
	}
	from := later(d.LastSeen, d.noticed)
	if !d.LastSeen.After(f.hearing.since) {
		from = later(from, f.hearing.since.Add(f.hearing.grace))
	}
	due := from.Add(d.patience())
	if !now.After(due) {
		return
	}
	reason := "no message has come for " + show.Age(d.patience())
	if d.LastSeen.IsZero() {
		reason += ", whatever the broker has retained"
	}
	if proven.After(due) {
		f.setStatus(d, Lost, reason, now)
	} else {
		f.setStatus(d, Unknown, reason+"; nothing else has come either, so the fault may be in this viewer's link", now)
	}
}

const (
	connectedReason = "it has connected, and not yet said how it is"
	brokeReason     = "the broker says that its connection broke"
	stoppedReason   = "its agent was stopped, and said goodbye"
	waitingReason   = "the broker last knew it as online, and its next heartbeat is not due yet"
)

// heard notes a live message. RunID is empty for the kinds that carry none.
func (f *Fleet) heard(d *device, runID string, now time.Time) {
	// MQTT orders each topic alone, so a run's last words can follow its goodbye.
	if d.Status == Stopped && (runID == "" || runID == d.stoppedRun) {
		return
	}
	d.LastSeen, d.will = now, time.Time{}
	switch {
	case d.agents.duplicate:
		f.setStatus(d, NotReady, duplicateReason, now)
		return
	case d.State != nil:
		i := slices.IndexFunc(d.State.Conditions, func(c topics.Condition) bool { return c.Type == topics.Ready })
		if i < 0 {
			f.setStatus(d, NotReady, "its state does not say that it is Ready", now)
			return
		}
		if ready := d.State.Conditions[i]; !ready.Healthy() {
			f.setStatus(d, NotReady, cmp.Or(ready.Message, ready.Reason), now)
			return
		}
	case d.Sample == nil:
		f.setStatus(d, Waiting, connectedReason, now)
		return
	case !slices.Contains(d.Sample.Conditions, topics.Ready):
		f.setStatus(d, NotReady, "its samples say so", now)
		return
	}
	f.setStatus(d, Ready, "", now)
}

func (f *Fleet) presence(d *device, p topics.Presence, retained bool, now time.Time) {
	switch {
	case p.Online && retained:
		// The same connection may be one that the broker forgot to bury.
		if p.ConnectionID != d.connectionID && !d.Status.Live() {
			d.noticed = now
			f.setStatus(d, Waiting, waitingReason, now)
		}
		d.connectionID = p.ConnectionID
	case p.Online:
		d.noteRun(&d.agents.connected, p.RunID, now)
		// Its state follows at once, and what it said before may no longer hold.
		d.connectionID, d.Sample, d.LastSeen, d.will = p.ConnectionID, nil, now, time.Time{}
		if d.agents.duplicate {
			f.setStatus(d, NotReady, duplicateReason, now)
		} else if !d.Status.Live() {
			f.setStatus(d, Waiting, connectedReason, now)
		}
	case p.Reason == topics.Stopped:
		if d.stoppedRun = p.RunID; !retained {
			d.LastSeen = now
		}
		f.setStatus(d, Stopped, stoppedReason, now)
	case d.connectionID != "" && d.connectionID != p.ConnectionID:
		// The will of a connection that has been replaced.
	case d.Status == Waiting && d.LastSeen.IsZero():
		f.setStatus(d, Lost, brokeReason, now)
	case !retained:
		d.will = now
	}
}

func (f *Fleet) setStatus(d *device, status Status, reason string, now time.Time) {
	d.Reason = reason
	if d.Status = status; status == Waiting || status == Unknown || status == d.verdict {
		return
	}
	if d.verdict != "" {
		d.Since = now
	}
	d.verdict = status
	f.feed.add(Change{Time: now, Device: d.Name, Type: StatusChange, Status: status, Message: show.Join(": ", string(status), reason)})
}
