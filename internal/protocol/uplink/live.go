package uplink

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// live is the state of records that are published as they are made.
type live struct {
	waiting []sent // for an ack, oldest first
	// late have been left to the backlog. An ack of one still tells how long the round trip has become.
	late       []sent
	lastSample topics.Stamp
	nextSample time.Duration
	lastSent   uint64 // the number of the last record that went live
	// These are for [Progress].
	lastSentSample, acked uint64
	ackedOn               string
	// fresh holds the events made just now while disconnected, such as at the start.
	fresh []sent
	size  sampleSize

	// sampleAnswered is true once a sample has had its answer on this connection. An event can have one sooner.
	sampleAnswered bool

	answered     bool // acks come on this connection
	lastAck      time.Time
	lastQuickAck time.Duration // or the start of the connection
	silentSince  time.Duration // the last ack, or the start of the run
	missed       int           // records in a row that got no ack
	problem      string        // why records are not stored, once logged
	lastRefused  topics.Kind
}

type sent struct {
	seq     uint64
	at      time.Duration
	payload []byte
	// sample is false for an event. A brief one is answered with its batch.
	sample, brief bool
	// enlarged is true if the payload has scrapes, or reports' metrics or counters, and partial if some were left out.
	enlarged, partial bool
}

const (
	// freshFor is well within the skew that the bridge allows a live record.
	freshFor      = topics.MaxClockSkew / 2
	slowHeartbeat = 15 * time.Second
	maxLate       = 256
	noAcks        = "connected to the broker, but no acks come. Check that a bridge runs for this fleet (to run without one, use --delivery broker), " +
		"that --fleet is the bridge's, and that the broker's ACL lets this device publish, for which its name must be its username"
)

func (u *Uplink) wantLiveSample() {
	u.live.nextSample = 0
	u.o.WantSample()
}

// Sample records a sample, filling in its stamp, counts and digests.
func (u *Uplink) Sample(sample topics.Sample) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.checkDailyBytes()
	last := u.live.lastSample
	sample.Stamp, sample.Buffer = u.nextSampleStamp(), u.store.Counts()
	sample.Digests = topics.Digests{State: u.stateDigest, Assignments: u.assignments.Digest()}
	u.reports.setDigest(&sample.Digests)
	if u.reportsUnknown() {
		// The set may be incomplete, so its digest must match none. setDigest adds 1 while reports are still being sent.
		sample.Digests.Reports += 2
	}
	if u.o.metered() {
		sample.LinkBytesToday = new(u.bytesToday())
	}
	payload, err := u.encodeSample(&sample, u.takeReportValues(gapBetween(last, sample.Stamp)))
	if err = cmp.Or(err, sample.Validate()); err != nil {
		return err
	}
	record := u.trimForLink(sample, u.keep(payload, false))
	u.budget.sampleBytes = len(record.payload)
	u.sendNowOrWhenSaved(func() {
		// Half an interval of slack keeps a slightly early tick from waiting a whole one.
		now := u.now()
		if now < u.live.nextSample-u.o.Interval/2 {
			return
		}
		if published := u.sendBriefly(&sample) || u.sendLive(topics.KindSample, record); published && u.o.SendInterval > u.o.Interval {
			u.live.nextSample = now + u.o.SendInterval
		}
	})
	return nil
}

// gapBetween returns the time between two samples, by whichever clock shows less. The first of a run has a zero last.
func gapBetween(last, next topics.Stamp) time.Duration {
	gap := time.Duration(next.MonotonicMillis-last.MonotonicMillis) * time.Millisecond
	if wall := next.Time.Sub(last.Time); wall > 0 {
		return min(gap, wall)
	}
	return gap
}

// Event records an event, filling in its stamp.
func (u *Uplink) Event(event topics.Event) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.event(event)
}

func (u *Uplink) event(event topics.Event) {
	event.Stamp, event.Message = u.nextStamp(), input.Clip(event.Message)
	u.o.Log.Info().Str("event", string(event.Type)).Str("detail", event.Message).Msg("recorded an event")
	payload, _ := topics.Encode(event) // it holds no number or time that could fail
	record := u.keep(payload, true)
	u.sendNowOrWhenSaved(func() {
		if !u.sendLive(topics.KindEvent, record) {
			u.live.fresh = append(u.live.fresh[max(0, len(u.live.fresh)-topics.MaxItems):], record)
		}
	})
}

func (u *Uplink) sendLive(kind topics.Kind, record sent) bool {
	only := []topics.Range{{RunID: u.runID, First: record.seq, Last: record.seq}}
	if len(record.payload) > u.o.MaxMessageBytes {
		u.keepRefused(only, overMessageLimit)
		return true
	}
	// With --delivery broker, the PUBACK stands for this ack. Otherwise the bridge sends one.
	ack := topics.Ack{Stored: only}
	if record.partial {
		ack = topics.Ack{Partial: only}
	}
	if !u.publish(u.ackOnPuback(u.message(kind, record.payload), ack)) {
		return false
	}
	record.at, u.live.lastSent = u.now(), record.seq
	if kind == topics.KindSample {
		u.live.lastSentSample, record.sample = record.seq, true
	}
	u.live.waiting = append(u.live.waiting, record)
	u.live.size.published(record)
	return true
}

func (u *Uplink) sendFreshEvents() {
	for _, event := range u.live.fresh {
		if u.now()-event.at < freshFor {
			u.sendLive(topics.KindEvent, event)
		}
	}
	u.live.fresh = nil
}

func (u *Uplink) liveAnswered(ack topics.Ack) {
	answered := func(record sent) bool {
		answered, settled := answerFor(ack, u.runID, record.seq)
		if answered {
			u.recordAnswered(record, ack, settled)
		}
		return answered
	}
	u.live.late = slices.DeleteFunc(u.live.late, answered)
	u.live.waiting = slices.DeleteFunc(u.live.waiting, answered)
}

func (u *Uplink) recordAnswered(record sent, ack topics.Ack, settled bool) {
	u.live.answered, u.live.missed, u.live.lastAck, u.link.bridgeKnown = true, 0, u.o.Clock.Now(), true
	u.live.sampleAnswered, u.live.silentSince = u.live.sampleAnswered || record.sample, u.now()
	if record.sample && !record.brief {
		u.setColumns(ack.Columns && u.o.metered(), u.metered.columnsLost)
	}
	took := u.now() - record.at
	u.noteCarried(len(record.payload))
	u.live.size.answered(u.now(), record)
	u.link.Observe(u.now(), len(record.payload), took)
	if u.learnTime(ack.Time, record.at) && !settled {
		u.wantLiveSample()
	}
	// While the bridge cannot store live records, sending it the backlog would waste the link.
	works, late := settled || len(ack.Partial) > 0 || ack.Refused.Defers(), took > topics.MaxLiveAge && ack.Refused == ""
	// But a bridge of the first release stores no live record that was long on its way, and does store a batch.
	u.backlog.open = (works || late && !u.link.bridgeTakesParts) && u.canDate(ack) && u.live.sampleAnswered
	switch {
	case works:
		u.setProblem("")
	case late:
		u.setProblem(fmt.Sprintf("a round trip took %s, and the bridge did not store the record: %s", roundDuration(took), input.Clip(ack.Reason)))
	default:
		u.setProblem("the bridge hears this device, but cannot store its records yet: " + input.Clip(ack.Reason))
	}
}

func (u *Uplink) tickLive() time.Duration {
	l := &u.live
	for len(l.waiting) > 0 {
		if left := l.waiting[0].at + u.link.Timeout() - u.now(); left > 0 {
			return left
		}
		overdue := l.waiting[0]
		if overdue.payload = nil; overdue.brief {
			u.wantLiveSample() // the bridge may have had neither the heartbeat nor the readings
		}
		l.waiting, l.late = l.waiting[1:], append(l.late[max(0, len(l.late)-maxLate):], overdue)
		l.answered, u.backlog.open, u.link.bridgeKnown = false, false, true
		l.size.limit.Forget() // the bridge may have restarted with a lower one
		// One lost ack is no news.
		if l.missed++; l.missed > 1 || u.o.Heartbeat() > slowHeartbeat {
			u.setProblem(noAcks)
		}
	}
	return never
}

// setProblem logs the start and the end of a time in which records are not stored.
func (u *Uplink) setProblem(problem string) {
	switch was := u.live.problem; {
	case problem == "" && was != "":
		u.o.Log.Info().Msg("records are acked again")
	case problem != "" && (was == "" || (was == noAcks) != (problem == noAcks)):
		u.o.Log.Warn().Str("cause", problem).Str("link", u.linkStatus().Figures()).Msg("records are kept on the device")
	}
	u.live.problem = problem
}
