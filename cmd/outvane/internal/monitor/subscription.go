package monitor

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/internal/times"
)

// maxStall is the longest normal gap between ticks. A longer gap means that the viewer was suspended.
const maxStall = 2 * time.Second

// subscription is what the viewer knows of its own link. It may not publish a probe, so the proof
// that the link worked at some moment is that a message, or the answer to a ping, came after it.
type subscription struct {
	liveness.Subscription
	linkErr     error
	lastMessage time.Time
	// heardBeforeTick becomes Verified one tick late, so that a burst of delayed messages is all received before any device times out.
	heardBeforeTick time.Time
	lastTick        time.Time
}

// LinkUp says that the viewer has subscribed.
func (f *Fleet) LinkUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if f.subscription.linkErr != nil {
		f.subscription.Grace = liveness.ReconnectGrace
	}
	f.subscription.linkErr, f.subscription.Since, f.subscription.lastTick = nil, now, now
	f.feed.add(Change{Time: now, Type: LinkChange, Message: "connected to the broker"})
}

// LinkDown says that the viewer's link is down, which counts against no device.
func (f *Fleet) LinkDown(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if f.subscription.linkErr == nil {
		f.feed.add(Change{Time: now, Type: LinkChange, Message: "lost the broker, and will keep trying: " + cause.Error()})
	}
	f.subscription.linkErr = cause
	f.markUnknown("this viewer has lost its link to the broker", now)
}

// markUnknown sets the status Unknown on every device that is not known to be offline.
func (f *Fleet) markUnknown(why string, now time.Time) {
	for _, d := range f.devices {
		if !d.tracker.Liveness.Offline() {
			f.setUnknown(d, why, now)
		}
	}
}

// Tick checks each device for timeouts. LastHeard is when the last byte came from the broker.
func (f *Fleet) Tick(lastHeard time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, s := time.Now(), &f.subscription
	if s.linkErr != nil {
		return
	}
	if now.Sub(s.lastTick) > maxStall {
		s.Since = now
		f.markUnknown("this viewer was suspended", now)
	}
	s.Verified = s.heardBeforeTick
	s.heardBeforeTick, s.lastTick = times.Later(s.lastMessage, lastHeard), now
	for _, d := range f.devices {
		f.checkBrief(d, now)
		f.check(d, now)
	}
}
