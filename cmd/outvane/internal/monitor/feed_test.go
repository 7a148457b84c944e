package monitor

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

func gzipped(lines ...string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprintln(w, strings.Join(lines, "\n"))
	w.Close()
	return packed.String()
}

func linesOf(f *Feed) (lines []string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for c := range f.Changes(ctx) {
		lines = append(lines, show.Join(" ", c.Device, string(c.Type), c.Message))
	}
	return lines
}

func withFeed(t *testing.T, types []ChangeType, patterns []string, test func(*rig), want ...string) {
	t.Helper()
	withRig(t, func(r *rig) {
		r.feed = NewFeed(types, patterns)
		test(r)
		if diff := cmp.Diff(want, linesOf(r.feed)); diff != "" {
			t.Error(diff)
		}
	})
}

func batch() string {
	// Noon where the test runs, on a day that is not today.
	at := func(minute int) string {
		return time.Date(2026, 1, 2, 12, minute, 0, 0, time.Local).Format(time.RFC3339)
	}
	return gzipped(
		`{"runId":"r","seq":1,"time":"`+at(0)+`","cpu":{"usagePercent":12}}`, `junk`, `junk`,
		`{"runId":"r","seq":2,"time":"`+at(1)+`","event":"Rebooted"}`)
}

func TestEveryTypeHasItsLine(t *testing.T) {
	withFeed(t, AllTypes(), nil, func(r *rig) {
		r.join("a")
		r.retain("a", topics.Connected)
		r.raw("a", topics.KindState, false, `{"agentVersion":"2","heartbeatSeconds":2,"labels":{"site":"oslo"},"conditions":[{"type":"Ready","status":true,"reason":"EdgeReady"}]}`)
		r.raw("a", topics.KindEvent, false, `{"runId":"run","seq":9,"event":"ConditionChanged","condition":{"type":"DiskPressure","status":true,"reason":"Low","message":"/ is full"}}`)
		r.raw("a", topics.KindReport, false, `{"object":"service/ns/web","source":"lb","status":{"a": 1},"metrics":{"fps":30}}`)
		r.raw("a", topics.KindReport, false, `{"object":"service/ns/web","source":"default","withdrawn":true}`)
		r.raw("a", topics.KindReport, false, `{"index":{"keys":[],"digest":"0"}}`)
		r.raw("a", topics.KindReport, false, `{}`)
		send(r, "a", topics.KindReport, false, topics.Report{Part: &topics.Part{Kind: topics.KindState, Size: 9, Offset: 2, Text: "abc"}})
		send(r, "a", topics.KindReport, false, topics.Report{Receipt: &topics.Receipt{Digest: 1}})
		send(r, "a", topics.KindAssignment, false, topics.Assignment{Part: &topics.Part{Kind: topics.KindAssignment, Size: 9, Text: "abc"}})
		r.raw("a", topics.KindAssignment, false, `{"object":"service/ns/web","manifest":{"metadata":{"generation":3}}}`)
		r.raw("a", topics.KindAck, false, `{"stored":[{"runId":"r","first":2,"last":5}],"retryAfterSeconds":1.5,"reason":"busy"}`)
		r.raw("a", topics.KindResync, false, `{"state":true,"reports":true}`)
		r.raw("a", topics.KindBacklog, false, batch())
		r.raw("b", topics.KindSample, false, `{"runId":"r"}`)
		r.raw("c", topics.KindSample, true, `{"runId":"r","seq":1}`)
		if s := r.Snapshot(); len(s.Devices) != 1 || s.Refused != 1 {
			t.Errorf("%d devices and %d refused: an invalid or retained sample should make no device", len(s.Devices), s.Refused)
		}
	},
		"a status Ready",
		"a sample backlog 0",
		"a state agent: 1 -> 2; labels: none -> site=oslo",
		"a event DiskPressure is true: / is full",
		`a report service/ns/web from lb: {"a":1} fps=30`,
		"a report service/ns/web: withdrawn",
		"a report holds 0 reports",
		"a invalid report: object: is missing",
		"a report part of a large state: 5 of 9 bytes",
		"a report confirms a message from the bridge",
		"a assignment part of a large assignment: 3 of 9 bytes",
		"a assignment service/ns/web: generation 3",
		"a ack 4 stored, wait 1.5s: busy",
		"a resync asked for its state and its reports",
		"a backlog 1 sample and 1 event, from 2026-01-02 12:00:00 to 2026-01-02 12:01:00; 2 unreadable lines",
		"a sample CPU 12%, backlog 0 (from the backlog, 2026-01-02 12:00:00)",
		"a invalid a line of a backlog: invalid character 'j' looking for beginning of value",
		"a event Rebooted (from the backlog, 2026-01-02 12:01:00)",
		"b invalid outvane/v1/f/devices/b/sample: seq: must count from 1")
}

func TestFiltersReachIntoBacklogs(t *testing.T) {
	withFeed(t, []ChangeType{EventChange}, []string{"pi-*"}, func(r *rig) {
		r.join("pi-1")
		r.raw("pi-1", topics.KindBacklog, false, batch())
		r.raw("nuc-1", topics.KindBacklog, false, batch())
		r.LinkDown(context.DeadlineExceeded)
		r.LinkDown(context.DeadlineExceeded)
	},
		"pi-1 event Rebooted (from the backlog, 2026-01-02 12:01:00)",
		"link lost the broker, and will keep trying: context deadline exceeded")
}

func TestASlowReaderIsToldWhatItMissed(t *testing.T) {
	f := NewFeed(AllTypes(), nil)
	large := Change{Type: StateChange, Payload: make([]byte, feedBytes/2)}
	for range 5 {
		f.add(large)
	}
	if queue := f.take(); len(queue) != 3 || !strings.HasPrefix(queue[2].Message, "skipped 3 messages") {
		t.Errorf("got %d changes, the last saying %q", len(queue), queue[len(queue)-1].Message)
	}
}

func FuzzReceived(f *testing.F) {
	f.Add("devices/a/sample", []byte(`{"runId":"r","seq":1,"uptimeSeconds":-1e300,"memory":{},"filesystems":[{}],"gpus":[{"celsius":1e300}]}`))
	f.Add("devices/a/state", []byte(`{"agentVersion":"\u001b[2J","heartbeatSeconds":1}`))
	f.Add("devices/a/report", []byte(`{"object":"a/_/b","source":"s","status":{}}`))
	f.Add("devices/\x1b/event", []byte(`null`))
	f.Add("control/a/assignment", []byte(`{"manifest":[]}`))
	f.Add("backlog/a", []byte(batch()))
	f.Fuzz(func(t *testing.T, topic string, payload []byte) {
		feed := NewFeed(AllTypes(), nil)
		fleet := NewFleet(feed)
		fleet.Received(mqtt.Message{Topic: "outvane/v1/f/" + topic, Payload: payload})
		fleet.Tick(time.Time{})
		for _, queued := range feed.take() {
			for _, c := range expand(queued) {
				if _, err := json.Marshal(c); err != nil {
					t.Errorf("%+v would end a watch: %v", c, err)
				}
			}
		}
		d, _ := fleet.Detail("a")
		d.DescribeStatus(&show.Sheet{}, time.Now())
		d.DescribeRest(&show.Sheet{}, time.Now())
	})
}
