package topics

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestTopicsAreSpelledAsDocumented(t *testing.T) {
	for kind, want := range map[Kind]string{
		KindPresence: "devices/pi/presence", KindState: "devices/pi/state", KindSample: "devices/pi/sample",
		KindEvent: "devices/pi/event", KindReport: "devices/pi/report", KindBacklog: "backlog/pi",
		KindAck: "control/pi/ack", KindResync: "control/pi/resync", KindAssignment: "control/pi/assignment",
	} {
		topic := Topic{Fleet: "shop", Device: "pi", Kind: kind}
		if parsed, err := Parse("outvane/v1/shop/" + want); parsed != topic || err != nil {
			t.Errorf("Parse of %s = %v, %v", want, parsed, err)
		}
	}
}

var badTopics = []string{
	"", "outvane/v1/shop", "outvane/v2/shop/devices/pi/state", "outvane/v1/shop/devices/pi", "outvane/v1/shop/devices/pi/ack",
	"outvane/v1/shop/control/pi/state", "outvane/v1/shop/devices/a/b/state", "outvane/v1/shop/backlog/pi/backlog",
	"outvane/v1/shop/devices/Pi/state", "outvane/v1/shop/devices/+/state", "outvane/v1//devices/pi/state", "outvane/v1/shop/devices/pi\n/state",
	"outvane/v1/shop/devices/" + strings.Repeat("a", 64) + "/state",
}

func TestParseRefusesWhatIsNotExactlyATopic(t *testing.T) {
	for _, topic := range badTopics {
		if parsed, err := Parse(topic); err == nil {
			t.Errorf("Parse(%q) = %v", topic, parsed)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, topic := range append(badTopics, "outvane/v1/shop/backlog/pi", "job.batch/_/j") {
		f.Add(topic)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if topic, err := Parse(text); err == nil && (topic.String() != text || strings.ContainsAny(text, "+#\x00")) {
			t.Errorf("%q became %q", text, topic)
		}
		if ref, err := ParseObjectRef(text); err == nil && ref.String() != text {
			t.Errorf("%q became %q", text, ref)
		}
	})
}

func TestValidateNamesTheField(t *testing.T) {
	long := strings.Repeat("x", MaxTextBytes+1)
	for _, c := range []struct {
		payload interface{ Validate() error }
		json    string
		want    string
	}{
		{&State{}, `{"heartbeatSeconds": 10}`, ""},
		{&State{}, `{}`, "heartbeatSeconds"},
		{&State{}, `{"heartbeatSeconds": 1e300}`, "heartbeatSeconds"},
		{&State{}, `{"heartbeatSeconds": 1, "labels": {"a/b": "c"}}`, "labels"},
		{&State{}, `{"heartbeatSeconds": 1, "capacity": {"memoryBytes": -1}}`, "capacity"},
		{&State{}, `{"heartbeatSeconds": 1, "allocatable": {"extended": {"cpu": 1}}}`, "allocatable"},
		{&State{}, `{"heartbeatSeconds": 1, "inventory": {"board": "` + long + `"}}`, "inventory"},
		{&State{}, `{"heartbeatSeconds": 1, "conditions": [{"type": "A", "reason": "no spaces"}]}`, "conditions"},
		{&State{}, `{"heartbeatSeconds": 1, "conditions": [{"type": "A", "reason": "B"}, {"type": "A", "reason": "B"}]}`, "twice"},
		{&Presence{}, `{"online": true, "connectionId": "c"}`, "runId"},
		{&Sample{}, `{"runId": "r", "seq": 1, "fromALaterRelease": true}`, ""},
		{&Sample{}, `{"runId": "r"}`, "seq"},
		{&Sample{}, `{"runId": "r", "seq": 1, "buffer": {"produced": 2, "acked": 1}}`, "buffer"},
		{&Sample{}, `{"runId": "r", "seq": 1, "buffer": {"acked": 18446744073709551615, "pending": 1}}`, "buffer"},
		{&Sample{}, `{"runId": "r", "seq": 1, "disks": [{}` + strings.Repeat(",{}", MaxItems) + `]}`, "more than"},
		{&Event{}, `{"runId": "r", "seq": 1}`, "event"},
		{&Report{}, `{"object": "job.batch/default/j", "source": "s", "status": []}`, "status"},
		{&Report{}, `{"object": "job.batch/default/j", "source": "s", "ttlSeconds": -1}`, "ttlSeconds"},
		{&Report{}, `{"object": "job.batch/default/j", "source": "a/b"}`, "source"},
		{&Report{}, `{"source": "s"}`, "object"},
	} {
		if err := json.Unmarshal([]byte(c.json), c.payload); err != nil {
			t.Fatal(err)
		}
		if err := c.payload.Validate(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.100s: got %v, want %q", c.json, err, c.want)
		}
	}
}

func TestAppendRangeJoinsNeighbours(t *testing.T) {
	var got []Range
	for _, record := range []Stamp{{RunID: "a", Seq: 1}, {RunID: "a", Seq: 2}, {RunID: "a", Seq: 4}, {RunID: "b", Seq: 5}} {
		got = AppendRange(got, record.RunID, record.Seq)
	}
	if want := []Range{{"a", 1, 2}, {"a", 4, 4}, {"b", 5, 5}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func gzipped(text string) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return packed.Bytes()
}

const twoRecords = `{"runId": "r", "seq": 1, "cpu": {"usagePercent": 5}}` + "\r\n\n" + `{"runId": "r", "seq": 2, "event": "Rebooted"}`

func TestBacklogHoldsSamplesAndEvents(t *testing.T) {
	unpacked, err := UnpackBacklog(gzipped(twoRecords), len(twoRecords))
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.Collect(unpacked)
	sample, _, _ := ParseRecord(lines[0])
	_, event, _ := ParseRecord(lines[1])
	if len(lines) != 2 || sample.CPU.UsagePercent != 5 || event.Type != Rebooted {
		t.Errorf("got %q", lines)
	}
	if _, err := UnpackBacklog(gzipped(twoRecords), len(twoRecords)-1); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
	if _, err := UnpackBacklog(gzipped(twoRecords)[:40], 1000); err == nil {
		t.Error("a truncated batch was opened")
	}
}

func FuzzParseRecord(f *testing.F) {
	for line := range strings.Lines(twoRecords) {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if sample, event, err := ParseRecord(line); err == nil && (sample == nil) == (event == nil) {
			t.Errorf("%q gave %v and %v", line, sample, event)
		}
	})
}
