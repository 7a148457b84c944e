package uplink

import (
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

// columnsRig sends every sixth sample, and its bridge has said that it takes columns.
func columnsRig(t *testing.T, edits ...func(*Options)) *rig {
	r := newRig(t, append(edits, func(o *Options) { o.SendInterval, o.LinkBytes = time.Minute, func() int64 { return 0 } })...).connect()
	r.ackWithColumns(r.sample())
	return r
}

func (r *rig) ackWithColumns(s topics.Sample) {
	tell(r, topics.KindAck, topics.Ack{Time: r.Now(), Stored: ranges(s.Stamp), Columns: true})
}

func (r *rig) nextHeartbeat() topics.Sample {
	for {
		r.pass(r.options.Interval)
		if s := r.sample(); s.Seq > 0 {
			return s
		}
	}
}

// packedBatch is [rig.batch], and says whether that is gzipped.
func (r *rig) packedBatch() (stamps []topics.Stamp, isGzip bool) {
	for _, m := range r.out {
		isGzip = isGzip || m.Topic == r.message(topics.KindBacklog, nil).Topic && m.Payload[0] == 0x1f
	}
	stamps, _ = r.batch()
	return stamps, isGzip
}

func TestASendingIsABriefHeartbeatAndOneBatchInColumns(t *testing.T) {
	for _, commit := range []time.Duration{0, 2 * time.Second} {
		r := columnsRig(t, func(o *Options) { o.CommitInterval = commit })
		r.holdPubacks = true
		for range 3 {
			heartbeat := r.nextHeartbeat()
			stamps, isGzip := r.packedBatch()
			equal(t, "brief", heartbeat.Brief, true)
			equal(t, "gzipped", isGzip, false)
			equal(t, "batched", len(stamps), 6)
			equal(t, "the last of them", stamps[5].Seq, heartbeat.Seq)
			r.ack(stamps...)
			equal(t, "pending", r.Status().Buffer.Pending, 0)
			equal(t, "progress", r.Progress().Acked, heartbeat.Seq)
		}
		equal(t, "messages at QoS 1", len(r.unconfirmed), 0)
	}
}

func TestHeartbeatsStayWholeWhereThatIsNeeded(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"for Home Assistant": func(r *rig) { r.opts.WholeHeartbeats = true },
		"on request":         func(r *rig) { r.sampleOffline(2); r.WantLiveSample() },
		"with no budget":     func(r *rig) { r.opts.DailyBytes = 1 },
		"after a reconnect":  func(r *rig) { r.Disconnected(nil); r.sampleOffline(2); r.connect() },
		"with older records": func(r *rig) {
			r.Disconnected(nil)
			r.sampleOffline(2)
			r.connect().ackWithColumns(r.sample())
			tell(r, topics.KindAck, topics.Ack{RetryAfterSeconds: 100})
		},
	} {
		r := columnsRig(t)
		prepare(r)
		equal(t, "brief "+name, r.nextHeartbeat().Brief, false)
	}
}

func TestABridgeThatSaysNothingOfColumnsGetsWhatTheFirstReleaseSent(t *testing.T) {
	r := columnsRig(t)
	r.WantLiveSample()
	r.beat()
	heartbeat := r.nextHeartbeat()
	r.ack(heartbeat.Stamp)
	stamps, isGzip := r.packedBatch()
	equal(t, "brief", heartbeat.Brief, false)
	equal(t, "gzipped", isGzip, true)
	equal(t, "batched", len(stamps), 5)
}

func TestARolledBackBridgeThatAcksABriefHeartbeatCostsNoRecord(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := columnsRig(t, func(o *Options) { o.CommitInterval = 0 })
		heartbeat := r.nextHeartbeat()
		r.batch() // which it cannot read
		if restart {
			r.restart()
			r.connect()
		}
		r.ack(heartbeat.Stamp)
		whole := r.sample()
		equal(t, "the next sample is live and whole", whole.Seq > 0 && !whole.Brief, true)
		r.ack(whole.Stamp)
		stamps, isGzip := r.packedBatch()
		equal(t, "gzipped", isGzip, true)
		equal(t, "the heartbeat's sample is batched", inRanges(ranges(stamps...), heartbeat.RunID, heartbeat.Seq), true)
		r.ack(stamps...)
		equal(t, "dropped", r.Status().Buffer.Dropped, 0)
	}
}

func TestALostSendingComesAgainBehindAWholeHeartbeat(t *testing.T) {
	r := columnsRig(t)
	r.nextHeartbeat()
	r.batch()
	r.pass(31 * time.Second)
	whole := r.sample()
	equal(t, "the next sample is live and whole", whole.Seq > 0 && !whole.Brief, true)
	r.ackWithColumns(whole)
	for first := true; r.Status().Buffer.Pending > 0; first = false {
		stamps, isGzip := r.packedBatch()
		if len(stamps) == 0 || isGzip != first {
			t.Fatalf("a batch has %d records, and gzip is %v", len(stamps), isGzip)
		}
		r.ack(stamps...)
	}
	// The loss has halved the size of batches, and one more sending brings that back.
	r.ackWithColumns(r.nextHeartbeat())
	for r.Status().Buffer.Pending > 0 {
		stamps, _ := r.batch()
		r.ack(stamps...)
	}
	equal(t, "brief again", r.nextHeartbeat().Brief, true)
}

func TestASendingThatIsTurnedAwayComesAgainWithNoWarning(t *testing.T) {
	r := columnsRig(t)
	r.nextHeartbeat()
	r.batch()
	tell(r, topics.KindAck, topics.Ack{Time: r.Now(), RetryAfterSeconds: 2})
	r.pass(4 * time.Second)
	stamps, _ := r.batch()
	equal(t, "batched", len(stamps), 6)
	r.ack(stamps...)
	r.pass(time.Minute)
	equal(t, "warnings", r.logged("no acks come"), 0)
}
