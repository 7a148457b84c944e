package uplink

import (
	"math"
	"time"

	"github.com/outvane/outvane/internal/protocol/flow"
	"github.com/outvane/outvane/topics"
)

// This file decides what is published next. Heartbeats, events, the state and receipts go at once.
// Reports and then batches go as the broker's PUBACKs make room in the window.

const (
	// reportPiecesPerBatch is how many pieces of reports may go ahead of a waiting batch, so that a busy program cannot keep history back for good.
	reportPiecesPerBatch = 3
	// fullRetry is the wait after a connection whose queue is full.
	fullRetry = 250 * time.Millisecond
	// slowRoundTrip is the round trip from which a live record says how late it may be.
	slowRoundTrip = 4 * time.Second
)

// link is what the device knows of its way to the bridge. The zero value knows nothing.
type link struct {
	// Its keys are those of reports, indexKey and listKey.
	flow.Sender[string]
	// A broker either hangs up on a packet over its size limit, or confirms the packet and drops it.
	// So a PUBACK rules out only the first limit, and the bridge's ack both.
	disconnectLimit, dropLimit flow.Limit

	// bridgeTakesParts is false for a bridge of the first release, and with no bridge.
	bridgeTakesParts bool
	// bridgeKnown is true once a bridge has had its chance to say whether it takes parts.
	bridgeKnown bool
	reportBytes int // sent since the last batch

	incoming flow.Assembly
	receipt  *topics.Receipt // the latest, until it is sent
	// batchesAfter keeps batches out of the way of receipts while the bridge sends in parts.
	batchesAfter time.Duration
}

// beginSending follows the presence and the state on a new connection.
func (u *Uplink) beginSending() {
	u.link.Heartbeat = u.opts.HeartbeatPeriod()
	if roundTrip := u.brokerRoundTrip(); roundTrip > 0 {
		u.link.Observe(u.now(), 0, roundTrip)
	}
	u.queueReportsOnConnect()
	for u.link.HasRoom(u.now()) && u.sendNextReport() {
	}
}

// endSending follows the end of a connection, and each attempt that fails.
func (u *Uplink) endSending() {
	l := &u.link
	// A hang-up comes at once. A link that has died is noticed later.
	if deadline, waiting := l.Deadline(); waiting && u.now() < deadline {
		u.batchesFailed(u.backlog.unconfirmed(), &l.disconnectLimit)
		u.noteLoss(&l.disconnectLimit, l.LargestInFlight())
	}
	u.batchesFailed(nil, nil)
	u.reportsInterrupted()
	l.Restart()
	l.receipt, u.backlog.open, u.live.sampleAnswered = nil, false, false
	u.live.awaitingAck, u.live.overdue, u.live.answered, u.live.missedAcks = nil, nil, false, 0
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
	for l.HasRoom(now) {
		historyDue := l.reportBytes >= reportPiecesPerBatch*l.PieceSize(now)
		if sent := historyDue && u.sendBatch() || u.sendNextReport() || u.sendBatch(); !sent {
			break
		}
	}
	if l.HasRoom(now) && l.Waiting() {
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
	return min(l.PieceSize(now), l.disconnectLimit.PieceSize(now), l.dropLimit.PieceSize(now), u.opts.MaxMessageBytes)
}

// brokerAllows reports whether a message of this size is worth sending.
func (u *Uplink) brokerAllows(size int) bool {
	return u.link.disconnectLimit.Allows(u.now(), size) && u.link.dropLimit.Allows(u.now(), size)
}

// sendNextReport sends the next report, or part of one, and reports whether it did.
func (u *Uplink) sendNextReport() bool {
	size := math.MaxInt
	if u.link.bridgeTakesParts {
		size = u.pieceBytes()
	}
	return u.link.Send(u.now(), size, u.messageFor, func(p flow.Piece[string]) bool {
		kind := p.Whole.Kind
		if p.IsPart {
			kind = topics.KindReport
		}
		if !u.publishPaced(kind, p.Payload, func() { u.reportConfirmed(p) }) {
			return false
		}
		u.link.reportBytes += len(p.Payload)
		u.pieceSent(p)
		return true
	})
}

// publishPaced publishes at QoS 1. The PUBACK shows that the message has crossed the link, and no more.
func (u *Uplink) publishPaced(kind topics.Kind, payload []byte, confirmed func()) bool {
	m, digest, size := u.message(kind, payload), topics.DigestOf(payload), len(payload)
	m.OnPuback = func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.link.Acked(u.now(), digest)
		u.link.disconnectLimit.Carried(size)
		confirmed()
		u.opts.Wake()
	}
	return u.publish(m)
}

// noteCarried follows a message that has reached the bridge.
func (u *Uplink) noteCarried(size int) {
	u.link.disconnectLimit.Carried(size)
	u.link.dropLimit.Carried(size)
}

func (u *Uplink) noteLoss(limit *flow.Limit, size int) {
	if limit.Lost(u.now(), size) {
		u.opts.Log.Warn().Str("cause", u.packetLimit().String()).Msg("smaller messages are sent from now on")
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
	if u.opts.RoundTrip == nil {
		return 0
	}
	return u.opts.RoundTrip()
}

func (u *Uplink) keepAlive() time.Duration {
	if u.opts.KeepAlive == nil {
		return 0
	}
	return u.opts.KeepAlive()
}

// liveDelay is how long a live record may take to reach the bridge, or zero if that is too short to matter.
func (u *Uplink) liveDelay() time.Duration {
	if roundTrip := u.link.RoundTrip(); roundTrip > slowRoundTrip {
		return roundTrip.Round(time.Second)
	}
	return 0
}

// oneWay is the time that an ack takes to come back over an empty link.
func (u *Uplink) oneWay() time.Duration { return u.link.BaseRoundTrip() / 2 }
