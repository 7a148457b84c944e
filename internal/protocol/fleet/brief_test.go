package fleet

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

// meteredRig has a device that has joined, and a history that opens batches.
func meteredRig(t *testing.T) (r *rig, acks func() []topics.Ack) {
	r = newUnconnectedRig(t)
	recorder := history.NewRecorder(history.Options{Fleet: "default", Metrics: r.opts.Metrics, Now: r.opts.Now, UnpackedBytes: topics.MaxUnpackedBytes})
	r.opts.History = recorder
	r.Connected(r)
	r.pass(TickPeriod)
	r.join().take(topics.KindAck)
	return r, func() (all []topics.Ack) {
		recorder.Flush(t.Context())
		for _, m := range r.out {
			var ack topics.Ack
			if m.Topic == r.topic(topics.KindAck) && json.Unmarshal(m.Payload, &ack) == nil {
				all = append(all, ack)
			}
		}
		r.out = nil
		return all
	}
}

// sending returns the last of three samples, and their batch.
func (r *rig) sending(at time.Time) (last topics.Sample, batch []byte) {
	for range 3 {
		r.seq++
		last = topics.Sample{Stamp: topics.Stamp{RunID: r.run, Seq: r.seq, Time: at}, Digests: r.digests, LinkBytesToday: new(int64(1))}
		batch = append(append(batch, encode(last)...), '\n')
	}
	return last, topics.PackColumns(batch)
}

func TestOnlyAMeteredDeviceIsToldOfColumns(t *testing.T) {
	r, acks := meteredRig(t)
	r.sample()
	equal(t, "an ordinary device", acks()[0].Columns, false)
	whole, _ := r.sending(r.now)
	r.say(topics.KindSample, encode(whole))
	equal(t, "a metered one", acks()[0].Columns, true)
}

func TestABriefHeartbeatAndItsBatchGetOneAckAndGiveTheReadings(t *testing.T) {
	r, acks := meteredRig(t)
	r.pass(10 * time.Second)
	whole, batch := r.sending(r.now)
	r.say(topics.KindSample, encode(whole.Briefly()))
	equal(t, "last seen", r.view().LastSeen, r.now)
	equal(t, "acks of the heartbeat", len(acks()), 0)
	equal(t, "the sample until the batch", r.view().Sample.Seq, 1)

	r.say(topics.KindBacklog, batch)
	equal(t, "the sample", string(encode(*r.view().Sample)), string(encode(whole)))
	all := acks()
	equal(t, "acks", len(all), 1)
	equal(t, "stored", all[0].Stored[0], topics.Range{RunID: r.run, First: 2, Last: 4})
}

func TestABatchThatNoHeartbeatNamedGivesNoReadings(t *testing.T) {
	r, acks := meteredRig(t)
	whole, _ := r.sending(r.now)
	_, other := r.sending(r.now)
	r.say(topics.KindSample, encode(whole.Briefly()))
	for range 2 {
		r.say(topics.KindBacklog, other)
		equal(t, "the sample", r.view().Sample.Seq, 1)
		equal(t, "stored", acks()[0].Stored[0].Last, 7)
	}
	r.say(topics.KindSample, encode(whole.Briefly()))
	r.say(topics.KindBacklog, other[:len(other)-1])
	equal(t, "acks of a damaged one", len(acks()), 0)
	equal(t, "it is counted", r.refused(metrics.Malformed), true)
}

func TestSmallBatchesThatUnpackLargeUseUpTheRate(t *testing.T) {
	r, _ := meteredRig(t)
	whole, _ := r.sending(r.now)
	batch := topics.PackColumns(bytes.Repeat([]byte(strings.Repeat(" ", 1023)+"\n"), topics.MaxBriefBatchBytes/1024))
	for range 200 {
		r.say(topics.KindSample, encode(whole.Briefly()))
		r.say(topics.KindBacklog, batch)
	}
	equal(t, "room for another", r.devices[r.device].rateLimiter.allow(topics.MaxBriefBatchBytes, r.opts.Limits, r.now), false)
}

func TestNothingOfASendingWithAWrongClockIsStored(t *testing.T) {
	r, acks := meteredRig(t)
	whole, batch := r.sending(r.now.Add(-time.Hour))
	r.say(topics.KindSample, encode(whole.Briefly()))
	r.say(topics.KindBacklog, batch)
	all := acks()
	equal(t, "acks", len(all), 1)
	equal(t, "stored", len(all[0].Stored), 0)
	equal(t, "to retry", all[0].Retry[0].Last, whole.Seq)
}
