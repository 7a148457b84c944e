package uplink

import (
	"cmp"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// live is the state of records that are published as they are made.
type live struct {
	waiting    []sent // for an ack, oldest first
	lastSample topics.Stamp
	nextSample time.Duration
	// fresh holds the events made just now while disconnected, such as at the start.
	fresh []sent

	answered     bool // acks come on this connection
	lastAck      time.Time
	lastQuickAck time.Duration // or the start of the connection
	missed       int           // records in a row that got no ack
	trouble      string        // why records are not stored, once logged
	lastRefused  topics.Kind
}

type sent struct {
	seq     uint64
	at      time.Duration
	payload []byte
}

const (
	// freshFor is well within the skew that the bridge allows a live record.
	freshFor      = topics.MaxClockSkew / 2
	slowHeartbeat = 15 * time.Second
	noAcks        = "connected to the broker, but no acks come. Likely causes: no bridge runs for this fleet (to run without one, use --delivery broker); " +
		"--fleet differs from the bridge's; or the broker's ACL drops this device's messages, as when its name is not its username"
)

func (u *Uplink) ackTimeout() time.Duration {
	return min(max(3*u.o.Heartbeat(), 3*time.Second), 30*time.Second)
}

func (u *Uplink) wantLiveSample() {
	u.live.nextSample = 0
	u.o.WantSample()
}

// Sample records a sample, filling in its stamp, accounts and digests.
func (u *Uplink) Sample(sample topics.Sample) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.reviewBudget()
	sample.Stamp, sample.Buffer = u.nextSampleStamp(), u.store.Accounts()
	sample.Digests = topics.Digests{State: u.stateDigest, Reports: u.reports.announced(), Assignments: u.assignments.Digest()}
	if u.reportsUnknown() {
		sample.Digests.Reports += 2 // it matches nothing
	}
	if u.o.metered() {
		sample.LinkBytesToday = new(u.bytesToday())
	}
	payload, err := topics.Encode(sample)
	if err = cmp.Or(err, sample.Validate()); err != nil {
		return err
	}
	record := u.keep(payload, false)
	u.budget.sampleBytes = len(payload)
	u.afterSave(func() {
		// Half an interval of slack keeps a slightly early tick from waiting a whole one.
		if now := u.now(); now >= u.live.nextSample-u.o.Interval/2 && u.sendLive(topics.KindSample, record) && u.o.SendInterval > u.o.Interval {
			u.live.nextSample = now + u.o.SendInterval
		}
	})
	return nil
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
	u.afterSave(func() {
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
	if !u.publish(u.confirmable(u.message(kind, record.payload), only)) {
		return false
	}
	record.at = u.now()
	u.live.waiting = append(u.live.waiting, record)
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
	u.live.waiting = slices.DeleteFunc(u.live.waiting, func(record sent) bool {
		answered, settled := verdictOn(ack, u.runID, record.seq)
		if !answered {
			return false
		}
		u.live.answered, u.live.missed, u.live.lastAck = true, 0, u.o.Clock.Now()
		u.backlog.largestCarried = max(u.backlog.largestCarried, len(record.payload))
		if u.learnTime(ack.Time, record.at) && !settled {
			u.wantLiveSample()
		}
		// While the bridge cannot store the present, sending it the past would waste the link.
		works := settled || ack.Refused.Defers()
		u.backlog.open = works && u.canDate(ack)
		if works {
			u.setTrouble("")
		} else {
			u.setTrouble("the bridge hears this device, but cannot store its records yet: " + input.Clip(ack.Reason))
		}
		return true
	})
}

func (u *Uplink) tickLive() time.Duration {
	for len(u.live.waiting) > 0 {
		if left := u.live.waiting[0].at + u.ackTimeout() - u.now(); left > 0 {
			return left
		}
		u.live.waiting, u.live.answered, u.backlog.open = u.live.waiting[1:], false, false
		// One lost ack is no news.
		if u.live.missed++; u.live.missed > 1 || u.o.Heartbeat() > slowHeartbeat {
			u.setTrouble(noAcks)
		}
	}
	return never
}

// setTrouble logs the start and the end of a spell in which records are not stored.
func (u *Uplink) setTrouble(trouble string) {
	switch was := u.live.trouble; {
	case trouble == "" && was != "":
		u.o.Log.Info().Msg("records are acked again")
	case trouble != "" && (was == "" || (was == noAcks) != (trouble == noAcks)):
		u.o.Log.Warn().Str("cause", trouble).Msg("records are kept on the device")
	}
	u.live.trouble = trouble
}
