package uplink

import (
	"math"
	"time"

	"github.com/outvane/outvane/internal/protocol/flow"
	"github.com/outvane/outvane/topics"
)

// This file decides what goes next. Heartbeats, events, the state and receipts go at once.
// Reports and then batches go as the broker's PUBACKs make room in the window.

const (
	// statePieces is how much state may go before a waiting batch does, so that a busy program cannot keep history back for good.
	statePieces = 3
	// fullRetry is the wait after a connection whose queue is full.
	fullRetry = 250 * time.Millisecond
	// slowRoundTrip is the round trip from which a live record says how late it may be.
	slowRoundTrip = 4 * time.Second
)

// link is what the device knows of its way to the bridge. The zero value knows nothing.
type link struct {
	// Its keys are those of reports, indexKey and listKey.
	flow.Sender[string]
	// Brokers meet a packet over their limit in two ways. A PUBACK disproves only the first.
	hangsUp, drops flow.Limit

	// bridgeTakesParts is false for a bridge of the first release, and with no bridge.
	bridgeTakesParts bool
	// bridgeKnown is true once a bridge has had its chance to say so.
	bridgeKnown bool
	stateBytes  int // since the last batch

	incoming flow.Assembly
	receipt  *topics.Receipt // the latest, until it is sent
	// historyAfter keeps batches out of the way of receipts while the bridge sends in parts.
	historyAfter time.Duration
}

// beginSending follows the presence and the state on a new connection.
func (u *Uplink) beginSending() {
	u.link.Heartbeat = u.o.Heartbeat()
	if roundTrip := u.brokerRoundTrip(); roundTrip > 0 {
		u.link.Observe(u.now(), 0, roundTrip)
	}
	u.queueReportsOnConnect()
	for u.link.Open(u.now()) && u.sendState() {
	}
}

// endSending follows the end of a connection, and each attempt that fails.
func (u *Uplink) endSending() {
	l := &u.link
	// A hang-up comes at once. A link that has died is noticed later.
	if deadline, waiting := l.Deadline(); waiting && u.now() < deadline {
		u.batchesFailed(u.backlog.unconfirmed(), &l.hangsUp)
		u.noteLoss(&l.hangsUp, l.Largest())
	}
	u.batchesFailed(nil, nil)
	u.reportsInterrupted()
	l.Restart()
	l.receipt, u.backlog.open, u.live.sampleAnswered = nil, false, false
	u.live.waiting, u.live.late, u.live.answered, u.live.missed = nil, nil, false, 0
}

// tickSending sends what the link has room for.
func (u *Uplink) tickSending() time.Duration {
	l, now := &u.link, u.now()
	wait := min(u.tickLive(), u.tickReports())
	if u.conn.out == nil {
		return wait
	}
	u.sendReceipt()
	if l.Expire(now) {
		u.batchesFailed(nil, nil)
	}
	u.expireBatches()
	u.placeBoots()
	for l.Open(now) {
		historyDue := l.stateBytes >= statePieces*l.Piece(now)
		if sent := historyDue && u.sendBatch() || u.sendState() || u.sendBatch(); !sent {
			break
		}
	}
	if l.Open(now) && l.Waiting() {
		wait = min(wait, fullRetry)
	}
	if deadline, waiting := l.Deadline(); waiting {
		wait = min(wait, deadline-now)
	}
	return min(wait, u.untilFlush(), u.untilBacklog())
}

// pieceBytes returns the size that suits the link and the broker.
func (u *Uplink) pieceBytes() int {
	l, now := &u.link, u.now()
	return min(l.Piece(now), l.hangsUp.Piece(now), l.drops.Piece(now), u.o.MaxMessageBytes)
}

// brokerAllows reports whether a message of this size is worth sending.
func (u *Uplink) brokerAllows(size int) bool {
	return u.link.hangsUp.Allows(u.now(), size) && u.link.drops.Allows(u.now(), size)
}

// sendState sends the next report, or part of one, and reports whether it did.
func (u *Uplink) sendState() bool {
	size := math.MaxInt
	if u.link.bridgeTakesParts {
		size = u.pieceBytes()
	}
	return u.link.Send(u.now(), size, u.loadState, func(p flow.Piece[string]) bool {
		kind := p.Whole.Kind
		if p.IsPart {
			kind = topics.KindReport
		}
		if !u.publishPaced(kind, p.Payload, func() { u.reportConfirmed(p) }) {
			return false
		}
		u.link.stateBytes += len(p.Payload)
		u.stateSent(p)
		return true
	})
}

// publishPaced publishes at QoS 1. The PUBACK shows that the message has crossed the link, and no more.
func (u *Uplink) publishPaced(kind topics.Kind, payload []byte, confirmed func()) bool {
	m, digest, size := u.message(kind, payload), topics.DigestOf(payload), len(payload)
	m.Confirmed = func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.link.Acked(u.now(), digest)
		u.link.hangsUp.Carried(size)
		confirmed()
		u.o.Wake()
	}
	return u.publish(m)
}

// noteCarried follows a message that has reached the bridge.
func (u *Uplink) noteCarried(size int) {
	u.link.hangsUp.Carried(size)
	u.link.drops.Carried(size)
}

func (u *Uplink) noteLoss(limit *flow.Limit, size int) {
	if limit.Lost(u.now(), size) {
		u.o.Log.Warn().Str("cause", u.packetLimit().String()).Msg("smaller messages are sent from now on")
	}
}

// sendReceipt covers all that has come since the last one.
func (u *Uplink) sendReceipt() {
	if l := &u.link; l.receipt != nil && l.bridgeTakesParts {
		payload, _ := topics.Encode(topics.Report{Receipt: l.receipt}) // it holds only whole numbers
		u.publish(u.message(topics.KindReport, payload))
		l.Yield(u.now())
	}
	u.link.receipt = nil
}

func (u *Uplink) brokerRoundTrip() time.Duration {
	if u.o.RoundTrip == nil {
		return 0
	}
	return u.o.RoundTrip()
}

func (u *Uplink) keepAlive() time.Duration {
	if u.o.KeepAlive == nil {
		return 0
	}
	return u.o.KeepAlive()
}

// liveDelay is how long a live record may take to reach the bridge, or zero if that is too short to matter.
func (u *Uplink) liveDelay() time.Duration {
	if roundTrip := u.link.RoundTrip(); roundTrip > slowRoundTrip {
		return roundTrip.Round(time.Second)
	}
	return 0
}

// oneWay is the time that an ack takes to come back over an empty link.
func (u *Uplink) oneWay() time.Duration { return u.link.Base() / 2 }
