package uplink

import (
	"time"

	"github.com/outvane/outvane/topics"
)

// link is what the device has measured of its way to the bridge. The zero value knows nothing.
type link struct{}

// beginSending follows the presence and the state on a new connection.
func (u *Uplink) beginSending() { u.flushReports() }

// endSending follows the end of a connection.
func (u *Uplink) endSending() {
	u.live.waiting, u.live.answered, u.live.missed = nil, false, 0
	u.batchFailed() // a broker hangs up on a packet that is too large for it
	u.backlog.open = false
}

// tickSending sends what the link has room for.
func (u *Uplink) tickSending() time.Duration {
	return min(u.tickLive(), u.tickReports(), u.tickBacklog())
}

// sendList answers the bridge's question for the assignments that the device holds.
func (u *Uplink) sendList() { u.publish(u.message(topics.KindAssigned, u.listAssignments())) }

// liveDelay is how long a live record may take to reach the bridge, or zero if that is too short to matter.
func (u *Uplink) liveDelay() time.Duration { return 0 }

// oneWay is the least time that an ack takes to come back.
func (u *Uplink) oneWay() time.Duration { return 0 }
