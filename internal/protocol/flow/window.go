// Package flow sends no faster than a link acknowledges. The device and the bridge
// both use it: the device is acknowledged by the broker's PUBACK, the bridge by the
// device's receipts. It is handed the time, and has no lock or goroutine of its own.
package flow

import (
	"slices"
	"time"

	"github.com/outvane/outvane/topics"
)

const (
	// firstPiece is the piece size on a link of which nothing is known. It takes 3 s at 10 kbit/s.
	firstPiece = 4000
	// Below minPiece a message would be mostly headers.
	minPiece = 1000
	// maxWindow stays within what a connection queues.
	maxWindow    = 512 << 10
	maxDoublings = 4
)

// Window limits the bytes in flight to about what the link carries in a round trip, and two
// pieces more. So the link stays full, and a heartbeat never waits behind much.
// The zero value knows nothing of its link.
type Window struct {
	// Heartbeat is the device's. It sets how long other messages may hold up the link.
	Heartbeat time.Duration

	inFlight   []sentMessage // oldest first
	size       int           // the bytes that may be in flight
	pieceSize  int
	acked      int           // total bytes acknowledged
	ackedAt    time.Duration // the last acknowledgement, or the send that ended an idle time
	timeouts   int           // in a row
	yieldUntil time.Duration

	baseRoundTrip time.Duration // the round trip with none of our own bytes queued
	roundTrip     time.Duration
	rate          float64
	saturated     bool
	measuredAt    time.Duration
}

// A sentMessage is a message that is sent and not yet acknowledged.
type sentMessage struct {
	digest topics.Digest
	size   int
	at     time.Duration
	alone  bool // nothing was ahead of it
	// The window's fields of the same names, when the message was sent.
	acked   int
	ackedAt time.Duration
	// For a part: the digest of the whole payload, and the offset at which the part ends.
	whole topics.Digest
	end   int
}

// pieceTime is how long one message should take on the link.
func (w *Window) pieceTime() time.Duration {
	return min(max(w.Heartbeat/5, 200*time.Millisecond), 2*time.Second)
}

// RoundTrip returns the smoothed round-trip time, or zero before the first acknowledgement.
func (w *Window) RoundTrip() time.Duration { return w.roundTrip }

// BaseRoundTrip returns the round trip of the link when it is empty.
func (w *Window) BaseRoundTrip() time.Duration { return w.baseRoundTrip }

// Rate returns the bytes a second that the link has carried. Unless it was full then, it may carry more.
func (w *Window) Rate() (bytesPerSecond float64, full bool) { return w.rate, w.saturated }

// Timeout returns how long an answer may take.
func (w *Window) Timeout() time.Duration {
	return max(min(max(3*w.Heartbeat, 3*time.Second), 30*time.Second), 3*w.roundTrip)
}

// PieceSize returns the size that a message should not exceed.
func (w *Window) PieceSize(now time.Duration) int {
	w.shrinkAfterPause(now)
	return w.pieceSize
}

// HasRoom reports whether there is room for another message.
func (w *Window) HasRoom(now time.Duration) bool {
	w.shrinkAfterPause(now)
	return w.InFlight() < w.size
}

// InFlight returns the bytes that are sent and not acknowledged.
func (w *Window) InFlight() (bytes int) {
	for _, f := range w.inFlight {
		bytes += f.size
	}
	return bytes
}

// shrinkAfterPause sets the first sizes, and shrinks them again after a pause, in which the link may have turned into a far slower one.
func (w *Window) shrinkAfterPause(now time.Duration) {
	if w.pieceSize == 0 {
		w.pieceSize, w.size = firstPiece, firstPiece
	}
	if !w.paused(now) {
		return
	}
	if now-w.measuredAt > w.Heartbeat+w.Timeout() {
		w.pieceSize = min(w.pieceSize, firstPiece)
	}
	w.size = min(w.pieceSize, firstPiece)
}

func (w *Window) paused(now time.Duration) bool {
	return len(w.inFlight) == 0 && now-w.ackedAt > w.pieceTime()
}

// Sent notes a message that will be acknowledged by its digest.
func (w *Window) Sent(now time.Duration, payload []byte) {
	if len(w.inFlight) == 0 {
		w.ackedAt = now
	}
	w.inFlight = append(w.inFlight, sentMessage{
		digest: topics.DigestOf(payload), size: len(payload), at: now, alone: len(w.inFlight) == 0, acked: w.acked, ackedAt: w.ackedAt,
	})
}

// removeAcked removes an acknowledged message, and all before it, from inFlight and returns them. It adapts the window to the time taken.
func (w *Window) removeAcked(now time.Duration, digest topics.Digest) []sentMessage {
	i := slices.IndexFunc(w.inFlight, func(f sentMessage) bool { return f.digest == digest })
	if i < 0 {
		return nil
	}
	before, acked, last := w.InFlight(), w.inFlight[:i+1], w.inFlight[i]
	if w.inFlight = w.inFlight[i+1:]; len(w.inFlight) == 0 {
		w.inFlight = nil
	}
	bytes, took := before-w.InFlight(), now-last.at
	w.acked, w.ackedAt, w.measuredAt, w.timeouts = w.acked+bytes, now, now, 0
	if last.alone && last.size <= 2*minPiece && now >= w.yieldUntil {
		w.baseRoundTrip = 0 // it is measured afresh, since it can also grow
	}
	w.noteRoundTrip(took)

	rate, queued := perSecond(w.acked-last.acked, now-last.ackedAt), took-w.baseRoundTrip
	if queued > w.pieceTime() {
		w.noteSaturatedRate(rate)
	} else {
		w.noteRate(rate)
		w.pieceSize = max(w.pieceSize, min(2*w.pieceSize, firstPiece)) // over a long link, small pieces would never show a higher rate
	}
	switch allowed := 2 * w.pieceTime(); {
	case queued > allowed:
		w.size = max(1, w.size-int(float64(bytes)*float64(queued-allowed)/float64(took)))
	case 2*before >= w.size: // a window that is not used proves nothing
		w.size = min(w.size+int(float64(bytes)*float64(allowed-queued)/float64(allowed)), maxWindow)
	}
	return acked
}

// Yield notes that the other end is sending too. Each end sees the other's queue as delay,
// and if both took that for the base round trip, both queues would grow without bound. So for one timeout the base may not rise.
func (w *Window) Yield(now time.Duration) { w.yieldUntil = now + w.Timeout() }

// Observe learns from a message that does not wait for the window, such as a heartbeat.
func (w *Window) Observe(now time.Duration, bytes int, took time.Duration) {
	if w.shrinkAfterPause(now); w.paused(now) {
		if w.pieceSize = min(w.pieceSize, firstPiece); !w.saturated {
			w.rate = 0 // it was a lower bound, which may no longer hold
		}
	}
	w.measuredAt = now
	w.noteRoundTrip(took)
	w.noteRate(perSecond(bytes, took))
}

// noteRoundTrip follows a rise at once, and a fall slowly.
func (w *Window) noteRoundTrip(took time.Duration) {
	took = max(took, time.Microsecond)
	if w.baseRoundTrip == 0 || took < w.baseRoundTrip {
		w.baseRoundTrip = took
	}
	w.roundTrip = max(took, (3*w.roundTrip+took)/4)
}

// noteRate records a lower bound on the link's rate.
func (w *Window) noteRate(rate float64) {
	if rate > w.rate {
		w.rate, w.saturated = rate, w.saturated && rate < 1.5*w.rate
	}
	w.pieceSize = max(w.pieceSize, w.pieceAt(rate))
	w.size = max(w.size, min(2*w.pieceAt(rate), maxWindow))
}

// noteSaturatedRate records the rate of a saturated link: the rate at which a queue drained.
func (w *Window) noteSaturatedRate(rate float64) {
	if w.saturated {
		rate = (w.rate + rate) / 2
	}
	w.rate, w.saturated, w.pieceSize = rate, true, max(w.pieceAt(rate), minPiece)
}

func (w *Window) pieceAt(rate float64) int { return int(min(rate*w.pieceTime().Seconds(), maxWindow)) }

func perSecond(bytes int, span time.Duration) float64 {
	return float64(bytes) / max(span, time.Millisecond).Seconds()
}

// Deadline returns when what is in flight counts as lost, unless some of it is acknowledged first.
func (w *Window) Deadline() (at time.Duration, waiting bool) {
	return w.ackedAt + w.Timeout()<<min(w.timeouts, maxDoublings), len(w.inFlight) > 0
}

// LargestInFlight returns the size of the largest message in flight.
func (w *Window) LargestInFlight() (bytes int) {
	for _, f := range w.inFlight {
		bytes = max(bytes, f.size)
	}
	return bytes
}
