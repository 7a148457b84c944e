package uplink

import (
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// This file handles the acks of live records, and the lack of them.

const (
	// slowHeartbeat is the period past which a device does not wait for its next heartbeat to learn something.
	slowHeartbeat = 15 * time.Second
	maxOverdue    = 256
	noAcks        = "connected to the broker, but no acks come. Check that a bridge runs for this fleet (to run without one, use --delivery broker), " +
		"that --fleet is the bridge's, and that the broker's ACL lets this device publish, for which its name must be its username"
)

func (u *Uplink) liveAnswered(ack topics.Ack) {
	answered := func(record liveRecord) bool {
		answered, settled := answerFor(ack, u.runID, record.seq)
		if answered {
			u.recordAnswered(record, ack, settled)
		}
		return answered
	}
	u.live.overdue = slices.DeleteFunc(u.live.overdue, answered)
	u.live.awaitingAck = slices.DeleteFunc(u.live.awaitingAck, answered)
}

func (u *Uplink) recordAnswered(record liveRecord, ack topics.Ack, settled bool) {
	u.live.answered, u.live.missedAcks, u.live.lastAck, u.link.bridgeKnown = true, 0, u.opts.Clock.Now(), true
	u.live.sampleAnswered, u.live.silentSince = u.live.sampleAnswered || record.isSample, u.now()
	if record.isSample && !record.brief {
		u.setColumns(ack.Columns && u.opts.metered(), u.metered.columnsLost)
	}
	took := u.now() - record.at
	u.noteCarried(len(record.payload))
	u.live.sizeLimit.answered(u.now(), record)
	u.link.Observe(u.now(), len(record.payload), took)
	if u.updateAnchor(ack.Time, record.at) && !settled {
		u.wantLiveSample()
	}
	// While the bridge cannot store live records, sending it the backlog would waste the link.
	works := settled || len(ack.Partial) > 0 || ack.Refused.Defers()
	// But a bridge of the first release stores no live record that was long on its way, and does store a batch.
	late := took > topics.MaxLiveAge && ack.Refused == ""
	u.backlog.open = (works || late && !u.link.bridgeTakesParts) && u.timesAreFinal(ack) && u.live.sampleAnswered
	switch {
	case works:
		u.setProblem("")
	case late:
		u.setProblem(fmt.Sprintf("a round trip took %s, and the bridge did not store the record: %s", roundDuration(took), input.Clip(ack.Reason)))
	default:
		u.setProblem("the bridge hears this device, but cannot store its records yet: " + input.Clip(ack.Reason))
	}
}

// tickLive leaves each record whose ack is overdue to the backlog, and returns how long the next may still wait.
func (u *Uplink) tickLive() time.Duration {
	l := &u.live
	for len(l.awaitingAck) > 0 {
		if left := l.awaitingAck[0].at + u.link.Timeout() - u.now(); left > 0 {
			return left
		}
		overdue := l.awaitingAck[0]
		overdue.payload = nil
		if overdue.brief {
			u.wantLiveSample() // the bridge may have had neither the heartbeat nor the readings
		}
		l.awaitingAck, l.overdue = l.awaitingAck[1:], append(l.overdue[max(0, len(l.overdue)-maxOverdue):], overdue)
		l.answered, u.backlog.open, u.link.bridgeKnown = false, false, true
		l.sizeLimit.limit.ForgetCarried() // the bridge may have restarted with a lower --max-message-bytes
		// One lost ack is not worth a warning.
		if l.missedAcks++; l.missedAcks > 1 || u.opts.HeartbeatPeriod() > slowHeartbeat {
			u.setProblem(noAcks)
		}
	}
	return never
}

// setProblem logs the start and the end of a time in which records are not stored.
func (u *Uplink) setProblem(problem string) {
	switch was := u.live.problem; {
	case problem == "" && was != "":
		u.opts.Log.Info().Msg("records are acked again")
	case problem != "" && (was == "" || (was == noAcks) != (problem == noAcks)):
		u.opts.Log.Warn().Str("cause", problem).Str("link", u.linkStatus().Figures()).Msg("records are kept on the device")
	}
	u.live.problem = problem
}
