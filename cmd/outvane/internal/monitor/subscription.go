package monitor

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/liveness"
)

const (
	// deadLinkNoticed is the longest that a dead link can look alive: a period
	// until the ping, another for its answer, and the client's polling of both.
	deadLinkNoticed = 2*keepAlive + keepAlive/2
	// maxStall is the longest gap between ticks that does not mean that the viewer was suspended.
	maxStall = 2 * time.Second
)

// subscription is what the viewer knows of its own link. It may not publish a probe, so
// the proof that the link worked at some moment is that a message came after
// it, or that the connection has outlived a ping since.
type subscription struct {
	liveness.Subscription
	broken      error
	lastMessage time.Time
	// messageBeforeTick is lastMessage as of the last tick, so that messages which were held up together all count.
	messageBeforeTick time.Time
	lastTick          time.Time
}

// LinkUp says that the viewer has subscribed.
func (f *Fleet) LinkUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if f.subscription.broken != nil {
		f.subscription.Grace = liveness.ReconnectGrace
	}
	f.subscription.broken, f.subscription.Since, f.subscription.lastTick = nil, now, now
	f.feed.add(Change{Time: now, Type: LinkChange, Message: "connected to the broker"})
}

// LinkDown says that the viewer's link is down, which counts against no device.
func (f *Fleet) LinkDown(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if f.subscription.broken == nil {
		f.feed.add(Change{Time: now, Type: LinkChange, Message: "lost the broker, and will keep trying: " + cause.Error()})
	}
	f.subscription.broken = cause
	f.markUnknown("this viewer has lost its link to the broker", now)
}

// markUnknown is for every device that is not known to be offline.
func (f *Fleet) markUnknown(why string, now time.Time) {
	for _, d := range f.devices {
		if !d.tracker.Liveness.Offline() {
			f.setUnknown(d, why, now)
		}
	}
}

// Tick lets time pass.
func (f *Fleet) Tick() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now, s := time.Now(), &f.subscription
	if s.broken != nil {
		return
	}
	if now.Sub(s.lastTick) > maxStall {
		s.Since = now
		f.markUnknown("this viewer was suspended", now)
	}
	s.Verified = later(s.messageBeforeTick, now.Add(-deadLinkNoticed))
	s.messageBeforeTick, s.lastTick = s.lastMessage, now
	for _, d := range f.devices {
		f.check(d, now)
	}
}
