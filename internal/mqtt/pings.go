package mqtt

import (
	"time"

	"github.com/outvane/outvane/internal/times"
)

const (
	// SilenceLimit is the least time for which a ping may go unanswered before the connection is given up.
	// A longer round trip, or bytes ahead of the ping, lengthen it.
	SilenceLimit = 30 * time.Second
	// answerSlack, on top of two round trips, is how long a write may go unanswered before a ping is sent.
	answerSlack = 2 * time.Second
	// byteTime is what a byte takes at 2 kbit/s. A modem accepts bytes long before it sends
	// them, so all that is written is allowed this long to leave.
	byteTime = 4 * time.Millisecond
	// pingSpacing puts a ping between the messages of a burst, so that the answers show the burst's progress.
	pingSpacing = 4096 * byteTime
	// minIdle is the shortest idle time after which a NAT is suspected of dropping a connection.
	minIdle = 5 * time.Second
)

// pings decides when to ping, and when silence has lasted too long. Any byte that is read counts as an answer.
type pings struct {
	period    time.Duration // between writes, at most
	roundTrip time.Duration

	lastWrite, lastRead time.Time
	// The times of the first write and of the first ping since the last read. Each is zero if there is none.
	unansweredWriteAt, unansweredPingAt time.Time
	// idleBefore is how long the connection was idle before that write. survived is the longest idle time that it has survived.
	idleBefore, survived time.Duration
	// drained is when the bytes written since the last ping would have left the slowest link.
	drained time.Time
	waiting []ping // oldest first
}

type ping struct {
	at    time.Time
	ahead time.Duration // how long the bytes written between the previous ping and this one may take to leave
}

// idle returns how long nothing has been known to pass, up to the first write that got no answer.
func (p *pings) idle(now time.Time) time.Duration {
	if !p.unansweredWriteAt.IsZero() {
		return p.idleBefore
	}
	return now.Sub(times.Later(p.lastWrite, p.lastRead))
}

// idleLongerThanSurvived reports whether the connection has been idle for longer than it is known to survive.
func (p *pings) idleLongerThanSurvived(now time.Time) bool {
	return p.idle(now) > max(minIdle, p.survived+p.survived/10)
}

func (p *pings) wrote(now time.Time, bytes int) {
	if p.unansweredWriteAt.IsZero() {
		p.idleBefore = p.idle(now)
		p.unansweredWriteAt = now
	}
	p.lastWrite, p.drained = now, times.Later(p.drained, now).Add(time.Duration(bytes)*byteTime)
}

func (p *pings) read(now time.Time) {
	p.survived = max(p.survived, p.idle(now))
	p.lastRead, p.unansweredWriteAt, p.unansweredPingAt = now, time.Time{}, time.Time{}
}

func (p *pings) pinged(now time.Time) {
	p.wrote(now, 0)
	p.waiting, p.drained = append(p.waiting, ping{now, p.drained.Sub(now)}), now
	if p.unansweredPingAt.IsZero() {
		p.unansweredPingAt = now
	}
}

func (p *pings) answered(now time.Time) {
	if len(p.waiting) > 0 {
		p.roundTrip, p.waiting = now.Sub(p.waiting[0].at), p.waiting[1:]
	}
}

// dueBeforeMessage reports whether a ping should go ahead of the next message.
func (p *pings) dueBeforeMessage(now time.Time) bool {
	return p.drained.Sub(now) >= pingSpacing || (p.unansweredWriteAt.IsZero() && p.idleLongerThanSurvived(now))
}

func (p *pings) answerTime() time.Duration { return 2*p.roundTrip + answerSlack }

// due returns the time of the next ping. A link on which each sending is answered needs none.
func (p *pings) due() time.Time {
	idle := p.lastWrite.Add(p.period)
	if ask := p.unansweredWriteAt.Add(p.answerTime()); !p.unansweredWriteAt.IsZero() && p.unansweredPingAt.IsZero() && ask.Before(idle) {
		return ask
	}
	return idle
}

// deadlines returns when an answer is overdue, and when to give up. Both are zero while none is awaited.
func (p *pings) deadlines() (overdue, dead time.Time) {
	if p.unansweredPingAt.IsZero() {
		return overdue, dead
	}
	var ahead time.Duration
	for _, ping := range p.waiting {
		// Pings after the first unanswered one do not extend the deadlines.
		if !ping.at.After(p.unansweredPingAt) {
			ahead = max(ahead, ping.ahead)
		}
	}
	return p.unansweredPingAt.Add(ahead + p.answerTime()), p.unansweredPingAt.Add(max(SilenceLimit, 4*p.roundTrip, 2*ahead+p.answerTime()))
}
