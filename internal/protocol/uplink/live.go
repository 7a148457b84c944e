package uplink

import (
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// live tracks the records that are published as soon as they are made.
type live struct {
	awaitingAck []liveRecord // oldest first
	// overdue got no ack in time, and are left to the backlog. A late ack still shows how long the round trip has become.
	overdue []liveRecord
	// offlineEvents were made while disconnected, as at the agent's start. They go live if a connection comes soon.
	offlineEvents []liveRecord
	sizeLimit     sampleSizeLimit

	lastSampleStamp topics.Stamp
	nextSampleAt    time.Duration // with a send interval, when the next sample goes live
	// The numbers of the last record, and of the last sample, that went live.
	lastSentSeq, lastSentSampleSeq uint64
	// The number of the newest sample that a bridge has stored, and the connection that its ack came on. See [Progress].
	ackedSeq uint64
	ackedOn  string

	answered bool // acks come on this connection
	// sampleAnswered is true once a sample has had an ack on this connection. An event can have one sooner.
	sampleAnswered bool
	lastAck        time.Time
	lastQuickAck   time.Duration // of the last ack that came soon enough to tell the time, or else of connecting
	silentSince    time.Duration // the last ack, or the start of the run
	missedAcks     int           // in a row
	problem        string        // why records are not stored, once logged
	lastRefused    topics.Kind   // of the bridge's last message that could not be read, so that the log names it once
}

// A liveRecord is a sample or an event, as it is published live.
type liveRecord struct {
	seq     uint64
	at      time.Duration // when it was made, and then when it was published
	payload []byte
	// isSample is false for an event.
	isSample bool
	// brief is true for a brief heartbeat, which the ack of the batch after it answers.
	brief bool
	// hasProgramData is true if the payload has scrapes, or reports' metrics or counters.
	hasProgramData bool
	// partial is true if [Uplink.trimForLink] has left some of those out. The buffer has the whole sample.
	partial bool
}

// maxLiveEventAge is well within the clock skew that the bridge allows a live record.
const maxLiveEventAge = topics.MaxClockSkew / 2

// sendNowOrWhenSaved calls send, which publishes the newest record. As a rule it does so at once.
// With a commit interval of zero, it waits until the record is on the disk, unless the disk is failing.
func (u *Uplink) sendNowOrWhenSaved(send func()) {
	if u.opts.CommitInterval > 0 || u.disk.failing {
		send()
		return
	}
	// The list is bounded, in case the disk hangs. Records that fall off it go later, in a batch.
	newest := u.disk.onSave[max(0, len(u.disk.onSave)-topics.MaxItems):]
	u.disk.onSave = append(newest, callback{after: u.seq, run: send})
}

// sendSample publishes a sample live. With a send interval it skips those between two sendings, which then travel in batches.
func (u *Uplink) sendSample(sample *topics.Sample, record liveRecord) {
	// Half an interval of slack keeps a slightly early tick from waiting a whole one.
	now := u.now()
	if now < u.live.nextSampleAt-u.opts.Interval/2 {
		return
	}
	sent := u.sendBrief(sample) // only on a metered link
	if !sent {
		sent = u.sendLive(topics.KindSample, record)
	}
	if sent && u.opts.SendInterval > u.opts.Interval {
		u.live.nextSampleAt = now + u.opts.SendInterval
	}
}

// sendLive publishes one record, and starts the wait for its ack. It returns false if the link is full or down.
// A record over the size limit is not published, and counts as dealt with: it stays in the buffer until the limit is raised.
func (u *Uplink) sendLive(kind topics.Kind, record liveRecord) bool {
	if len(record.payload) > u.opts.MaxMessageBytes {
		u.deferRefused(u.rangeOf(record), overMessageLimit)
		return true
	}
	m := u.message(kind, record.payload)
	if u.opts.BrokerDelivery { // no bridge runs, so the broker's PUBACK counts as the ack
		m.OnPuback = u.ackOnPuback(record)
	}
	if !u.publish(m) {
		return false
	}
	record.at, u.live.lastSentSeq = u.now(), record.seq
	if kind == topics.KindSample {
		u.live.lastSentSampleSeq, record.isSample = record.seq, true
	}
	u.live.awaitingAck = append(u.live.awaitingAck, record)
	u.live.sizeLimit.published(record)
	return true
}

// rangeOf names one record of this run, in the form that acks and the buffer take.
func (u *Uplink) rangeOf(record liveRecord) []topics.Range {
	return []topics.Range{{RunID: u.runID, First: record.seq, Last: record.seq}}
}

// Event records an event, filling in its stamp.
func (u *Uplink) Event(event topics.Event) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.event(event)
}

func (u *Uplink) event(event topics.Event) {
	event.Stamp, event.Message = u.nextStamp(), input.Clip(event.Message)
	u.opts.Log.Info().Str("event", string(event.Type)).Str("detail", event.Message).Msg("recorded an event")
	payload, _ := topics.Encode(event) // it holds no number or time that could fail
	record := liveRecord{seq: event.Seq, at: u.now(), payload: payload}
	u.appendToBuffer(store.Record{RunID: u.runID, Seq: event.Seq, Event: true, Payload: payload})
	u.sendNowOrWhenSaved(func() {
		if !u.sendLive(topics.KindEvent, record) {
			u.live.offlineEvents = append(u.live.offlineEvents[max(0, len(u.live.offlineEvents)-topics.MaxItems):], record)
		}
	})
}

func (u *Uplink) sendOfflineEvents() {
	for _, event := range u.live.offlineEvents {
		if u.now()-event.at < maxLiveEventAge {
			u.sendLive(topics.KindEvent, event)
		}
	}
	u.live.offlineEvents = nil
}
