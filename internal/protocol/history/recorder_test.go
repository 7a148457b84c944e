package history

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// rig is a Recorder, its sink and its link.
type rig struct {
	*Recorder
	t       testing.TB
	verdict func(Record) Result
	sent    chan mqtt.Message
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, verdict: func(Record) Result { return Result{Outcome: Stored} }, sent: make(chan mqtt.Message, 1000)}
	r.Recorder = NewRecorder(Options{
		Fleet: "default", Sink: r, UnpackedBytes: topics.MaxUnpackedBytes,
		Metrics: metrics.New(nil, zerolog.Nop()), Now: func() time.Time { return now },
	})
	r.Attach(r)
	return r
}

func (r *rig) Store(_ context.Context, records []Record) (verdicts []Result) {
	for _, record := range records {
		verdicts = append(verdicts, r.verdict(record))
	}
	return verdicts
}

func (r *rig) Publish(m mqtt.Message) bool {
	select {
	case r.sent <- m:
		return true
	default:
		return false
	}
}

// expect checks the acks sent so far, in a short notation.
func (r *rig) expect(want string) {
	r.t.Helper()
	var words []string
	for len(r.sent) > 0 {
		var ack topics.Ack
		if err := json.Unmarshal((<-r.sent).Payload, &ack); err != nil || !ack.Time.Equal(now) {
			r.t.Fatalf("an ack dated %v: %v", ack.Time, err)
		}
		for i, ranges := range [][]topics.Range{ack.Stored, ack.Rejected, ack.Retry, ack.Partial} {
			for _, span := range ranges {
				words = append(words, fmt.Sprintf("%s:%d-%d", []string{"stored", "rejected", "retry", "partial"}[i], span.First, span.Last))
			}
		}
	}
	if got := strings.Join(words, " "); got != want {
		r.t.Errorf("got %q, want %q", got, want)
	}
}

func live(device string, seq uint64, lead time.Duration) Record {
	return Record{Device: device, Sample: &topics.Sample{Stamp: topics.Stamp{RunID: "run", Seq: seq, Time: now.Add(lead)}}}
}

func line(seq int, at time.Time, more string) string {
	return fmt.Sprintf(`{"runId":"run","seq":%d,"time":%q%s}`+"\n", seq, at.Format(time.RFC3339), more)
}

func pack(lines ...string) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(strings.Join(lines, ""))) // a Buffer takes everything
	_ = writer.Close()
	return packed.Bytes()
}

func (r *rig) drain(payload []byte) *rig {
	r.t.Helper()
	if !r.Backlog("edge", payload) {
		r.t.Fatal("the batch was not taken")
	}
	r.Flush(r.t.Context())
	return r
}

func TestALiveRecordIsAckedOnlyOnceStored(t *testing.T) {
	r := newRig(t)
	r.verdict = func(record Record) Result { return Result{Outcome: Outcome(record.Stamp().Seq % 3)} }
	for seq := range uint64(3) {
		r.Live(live("edge", seq+1, 0))
	}
	r.expect("")
	r.Flush(t.Context())
	r.expect("stored:1-1 rejected:2-2 retry:3-3")
}

func TestALiveRecordFromAWrongClockIsNotStored(t *testing.T) {
	r := newRig(t)
	for i, seconds := range []int{-9, 6, -8, 5} {
		r.Live(live("edge", uint64(i+1), time.Duration(seconds)*time.Second))
	}
	r.Flush(t.Context())
	r.expect("retry:1-1 retry:2-2 stored:3-3 stored:4-4")
}

func TestALiveRecordMayBeAsLateAsItsDeviceExpects(t *testing.T) {
	r := newRig(t)
	for i, seconds := range []int{-29, -28} {
		record := live("edge", uint64(i+1), time.Duration(seconds)*time.Second)
		record.Sample.DelayMillis = 20_000
		r.Live(record)
	}
	r.Flush(t.Context())
	r.expect("retry:1-1 stored:2-2")
}

func TestADevicesBatchesAreBoundedAndStoredInOrder(t *testing.T) {
	r := newRig(t)
	var want []string
	for seq := 1; r.Backlog("edge", pack(line(seq, now, ""))); seq++ {
		want = append(want, fmt.Sprintf("stored:%d-%d", seq, seq))
	}
	if len(want) != topics.MaxBatches {
		t.Errorf("%d batches were taken", len(want))
	}
	r.Flush(t.Context())
	r.expect(strings.Join(want, " "))
}

func TestOneDeviceCannotFillTheLiveQueue(t *testing.T) {
	r := newRig(t)
	for seq := range uint64(maxLiveWaitingPerDevice + 1) {
		r.Live(live("noisy", seq+1, 0))
	}
	r.Live(live("quiet", 1000, 0))
	r.expect("retry:65-65")
}

func TestOneBadLineBlocksNoOther(t *testing.T) {
	r := newRig(t)
	r.drain(pack(
		line(1, now.Add(-time.Hour), ""), "garbage\r\n", line(2, now, `,"event":"Rebooted"`),
		line(3, now, `,"cpu":"x"`), line(4, time.Unix(0, 0), ""),
		line(5, now, `,"x":"`+strings.Repeat("x", topics.MaxMessageBytes)+`"`),
		line(6, now.Add(time.Minute), ""), line(7, now, ""),
	)).expect("retry:3-6 stored:1-2 stored:7-7")
}

// An agent that does not know the field refused sees a retry, and keeps the records.
func TestRefusedRecordsAreARetryOfTheirOwn(t *testing.T) {
	r := newRig(t)
	r.verdict = func(record Record) Result {
		return []Result{{Reason: "too old", Refused: topics.RefusedOld}, {Outcome: Stored}, {Reason: "down"}}[record.Stamp().Seq%3]
	}
	r.drain(pack(line(3, now, ""), line(4, now, ""), line(5, now, ""), line(6, now, "")))
	for _, want := range []string{
		`"stored":[{"runId":"run","first":4,"last":4}]}`,
		`"retry":[{"runId":"run","first":5,"last":5}],"retryAfterSeconds":2,"reason":"down"}`,
		// It names the batch's last record, so it comes last.
		`"retry":[{"runId":"run","first":3,"last":3},{"runId":"run","first":6,"last":6}],"refused":"old","retryAfterSeconds":120,"reason":"too old"}`,
	} {
		if got := strings.TrimSpace(string((<-r.sent).Payload)); got != `{"time":"2030-01-01T00:00:00Z",`+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestABatchThatCannotBeOpenedIsNotAnswered(t *testing.T) {
	r, good := newRig(t), line(1, now, "")
	for _, payload := range [][]byte{[]byte("not gzip"), pack(good)[:30], pack(good, strings.Repeat("\n", topics.MaxUnpackedBytes))} {
		r.drain(payload).expect("")
	}
	r.drain(pack(strings.Repeat("1\n", maxBatchLines), good)).expect("")
	r.drain(pack(good)).expect("stored:1-1")
}

func TestTheBacklogQueueIsBounded(t *testing.T) {
	r := newRig(t)
	for i := range backlogQueue {
		if !r.Backlog(strconv.Itoa(i), nil) {
			t.Fatalf("device %d got no place", i)
		}
	}
	if r.Backlog("late", nil) {
		t.Error("a full queue took a batch")
	}
}

func TestNoAckIsLargerThanItsBatch(t *testing.T) {
	var thinned, want []string
	for seq := 2; seq < 1000; seq += 2 {
		thinned, want = append(thinned, line(seq, now, "")), append(want, fmt.Sprintf("stored:%d-%d", seq, seq))
	}
	payload := pack(thinned...)
	r := newRig(t).drain(payload)
	r.expect(strings.Join(want, " "))
	for r.drain(payload); len(r.sent) > 0; {
		if size := len((<-r.sent).Payload); size > len(payload) {
			t.Fatalf("an ack of %d bytes for a batch of %d", size, len(payload))
		}
	}
}

func TestAStuckBacklogDelaysNoLiveRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.verdict = func(record Record) Result {
			if record.Device != "edge" {
				<-t.Context().Done()
			}
			return Result{Outcome: Stored}
		}
		go r.Run(t.Context()) // the bubble waits for it
		for i := range backlogQueue {
			r.Backlog(strconv.Itoa(i), pack(line(1, now, "")))
		}
		synctest.Wait()
		r.Live(live("edge", 9, 0))
		synctest.Wait()
		r.expect("stored:9-9")
	})
}

// FuzzBacklog offers each input both as a batch and as a batch's text.
func FuzzBacklog(f *testing.F) {
	f.Add(pack(line(1, now, "")))
	f.Add([]byte(line(1, now, `,"memory":{"totalBytes":1}`) + line(2, now, `,"event":"Rebooted"`) + "\r\nnull\n"))
	f.Add([]byte(line(1, now.Add(time.Hour), "") + line(0, now, "") + line(3, time.Time{}, `,"buffer":{"produced":1}`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRig(t)
		stored := map[topics.Range]bool{}
		r.verdict = func(record Record) Result {
			s := record.Stamp()
			if s.Validate() != nil || !input.PlausibleTime(s.Time) || s.Time.Sub(now) > topics.MaxClockSkew {
				t.Errorf("the sink was given %+v", s)
			}
			stored[topics.Range{RunID: s.RunID, First: s.Seq}] = true
			return Result{Outcome: Stored}
		}
		for r.drain(data).drain(pack(string(data))); len(r.sent) > 0; {
			var ack topics.Ack
			if err := json.Unmarshal((<-r.sent).Payload, &ack); err != nil {
				t.Fatal(err)
			}
			for _, span := range ack.Stored {
				for i := range span.Last - span.First + 1 {
					if !stored[topics.Range{RunID: span.RunID, First: span.First + i}] {
						t.Fatalf("record %d was acked and not stored", span.First+i)
					}
				}
			}
		}
	})
}
