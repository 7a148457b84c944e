package uplink

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

// FuzzReceived gives a busy Uplink a few lines from the bridge. RUN stands for its run id.
func FuzzReceived(f *testing.F) {
	kinds := []topics.Kind{topics.KindAck, topics.KindResync, topics.KindAssignment}
	f.Add(uint8(0), []byte(`{"time":"2030-01-01T00:00:30Z","stored":[{"runId":"RUN","first":1,"last":18446744073709551615}]}`))
	f.Add(uint8(0), []byte(`{"time":"9999-12-31T23:59:59Z","retry":[{"runId":"RUN","first":0,"last":9}],"retryAfterSeconds":-1e300}`))
	f.Add(uint8(0), []byte(`{"rejected":[{"runId":"RUN","first":3,"last":1}]}`+"\n"+`{"retryAfterSeconds":1e300}`))
	f.Add(uint8(1), []byte(`{"state":true,"reports":true}`))
	f.Add(uint8(2), []byte(`{"object":"job.batch/a/a","manifest":{"metadata":{"uid":"1","generation":2}}}`+"\n"+`{"index":{"keys":["job.batch/a/a"],"digest":"0"}}`))
	f.Add(uint8(2), []byte(`{"object":"job.batch/a/a","manifest":{"metadata":{"uid":"1","generation":-2}}}`))
	f.Add(uint8(2), []byte(`{"object":"job.batch/a/a","removed":true}`))
	f.Fuzz(func(t *testing.T, kind uint8, lines []byte) {
		r := newRig(t)
		r.must(r.report("a", counting(1)))
		r.sampleOffline(3)
		r.connect().beat()
		r.sample()
		for line := range bytes.Lines(bytes.ReplaceAll(lines, []byte("RUN"), []byte(r.runID))) {
			r.Received(r.message(kinds[int(kind)%len(kinds)], line))
			r.pass(time.Second)
		}
		r.pass(time.Minute)
		r.must(r.sample().Validate())
		for _, payload := range r.take(topics.KindReport) {
			var report topics.Report
			if r.must(json.Unmarshal(payload, &report)); report.Index == nil {
				r.must(report.Validate())
			}
		}
		held := r.assign()
		r.must(r.Close())
		r.restart()
		equal(t, "assignments after a restart", r.assign(), held)
		equal(t, "unreadable reports", r.logged("unreadable"), 0)
	})
}

// FuzzStampOf checks that no text in a record can make its cut stamp differ from its whole one.
func FuzzStampOf(f *testing.F) {
	f.Add("boot", int64(7), "message")
	f.Add(`,"monotonicMillis":1,`, int64(0), `,"monotonicMillis":2,`)
	f.Add("", int64(-1), "")
	f.Fuzz(func(t *testing.T, bootID string, millis int64, message string) {
		stamp := topics.Stamp{RunID: "a", Seq: 1, Time: epoch, BootID: bootID, MonotonicMillis: millis}
		payload, _ := topics.Encode(topics.Event{Stamp: stamp, Type: topics.Rebooted, Message: message})
		var whole, cut topics.Stamp
		if err := errors.Join(json.Unmarshal(payload, &whole), json.Unmarshal(stampOf(payload), &cut)); err != nil {
			t.Fatal(err)
		}
		equal(t, "the stamp", cut, whole)
	})
}
