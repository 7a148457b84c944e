package promises

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

func recording(t *testing.T, dir string) (all []Message) {
	for line := range strings.Lines(string(read(t, filepath.Join(dir, "messages.txt")))) {
		m, err := ParseMessage(line)
		must(t, err)
		all = append(all, m)
	}
	return all
}

func payloadsOf(recording []Message, kind topics.Kind) (payloads [][]byte) {
	for _, m := range recording {
		if m.Topic.Kind == kind {
			payloads = append(payloads, m.Payload)
		}
	}
	return payloads
}

func backlogLines(t *testing.T, batches [][]byte) (all [][]byte) {
	for _, batch := range batches {
		lines, err := topics.UnpackBacklog(batch, topics.MaxUnpackedBytes)
		must(t, err)
		all = slices.AppendSeq(all, lines)
	}
	return all
}

func toDevice(m Message) bool { return strings.Contains(m.Topic.String(), "/control/") }

func again[P topics.Payload](t *testing.T, payload []byte) []byte {
	p := decode[P](t, payload)
	if v, ok := any(p).(interface{ Validate() error }); ok && !standsAlone(decode[topics.Report](t, payload)) {
		must(t, v.Validate())
	}
	text, err := topics.Encode(p)
	must(t, err)
	return text
}

func standsAlone(r topics.Report) bool { return r.Index != nil || r.Part != nil || r.Receipt != nil }

func TestOldMessagesAreReadWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, dir string) {
		all := recording(t, dir)
		for kind, readAndWrite := range map[topics.Kind]func(*testing.T, []byte) []byte{
			topics.KindPresence: again[topics.Presence], topics.KindState: again[topics.State], topics.KindSample: again[topics.Sample],
			topics.KindEvent: again[topics.Event], topics.KindReport: again[topics.Report], topics.KindAck: again[topics.Ack],
			topics.KindResync: again[topics.Resync], topics.KindAssignment: again[topics.Assignment],
			topics.KindBacklog: func(t *testing.T, line []byte) []byte {
				sample, event, err := topics.ParseRecord(line)
				must(t, err)
				if event != nil {
					return encode(t, event)
				}
				return encode(t, sample)
			},
		} {
			payloads := payloadsOf(all, kind)
			if kind == topics.KindBacklog {
				payloads = backlogLines(t, payloads)
			}
			if len(payloads) == 0 {
				t.Errorf("the recording has no %s", kind)
			}
			for _, payload := range payloads {
				equal(t, "lost from a "+string(kind), lost(decode[any](t, payload), decode[any](t, readAndWrite(t, payload))), "")
			}
		}
	})
}

// asRecorded and asLater each turn a recorded message into the one to send.
func asRecorded(_ *testing.T, m Message) []byte { return m.Payload }

// asLater adds what a later release might: fields, kinds of event, and reasons.
func asLater(t *testing.T, m Message) []byte {
	if m.Topic.Kind == topics.KindBacklog {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		for _, line := range backlogLines(t, [][]byte{m.Payload}) {
			fmt.Fprintf(writer, "%s\n", asLater(t, Message{Payload: line}))
		}
		must(t, writer.Close())
		return packed.Bytes()
	}
	const field = `"later":{"list":[1,null]},`
	edits := []string{
		`"event":"`, `"event":"Later`,
		`"reason":"Connected"`, `"reason":"Resumed"`,
		`"buffer":{`, `"buffer":{` + field + `"droppedBy":{"later":0},`,
	}
	for _, object := range []string{`"inventory":{`, `"capacity":{`, `"memory":{`, `"digests":{`, `"index":{`, `"gpus":[{`, `"conditions":[{`, `"stored":[{`} {
		edits = append(edits, object, object+field)
	}
	return []byte("{" + field + strings.NewReplacer(edits...).Replace(string(m.Payload[1:])))
}

func eachAge(t *testing.T, test func(*testing.T, func(*testing.T, Message) []byte)) {
	t.Run("as recorded", func(t *testing.T) { test(t, asRecorded) })
	t.Run("with a later release's additions", func(t *testing.T) { test(t, asLater) })
}

func assignments(t *testing.T, agent *stack.Agent) []any {
	return decode[struct{ Items []any }](t, []byte(agent.Do("GET", "/v1/assignments", ""))).Items
}

// lastManifest returns the one object that is still assigned at the end of the story.
func lastManifest(t *testing.T, dir string) (manifest any) {
	for _, payload := range payloadsOf(recording(t, dir), topics.KindAssignment) {
		if a := decode[topics.Assignment](t, payload); a.Object.Name == "detector" {
			manifest = decode[any](t, a.Manifest)
		}
	}
	return manifest
}

func TestAgentFollowsABridgeOfAnotherRelease(t *testing.T) {
	eachRelease(t, func(t *testing.T, dir string) {
		eachAge(t, func(t *testing.T, age func(*testing.T, Message) []byte) {
			s := newStack(t)
			tap, agent := s.Tap("outvane/v1/default/devices/#"), s.StartAgent(device)
			runID := agent.Await("has records to deliver", func(s uplink.Status) bool { return s.Link.Connected && s.Buffer.Pending > 1 }).RunID
			all := recording(t, dir)
			recordedRun := decode[topics.Presence](t, payloadsOf(all, topics.KindPresence)[0]).RunID

			tap.Publish("outvane/v1/default/control/pi-7/later", []byte("not even JSON"))
			for _, m := range all {
				if toDevice(m) {
					tap.Publish(m.Topic.String(), bytes.ReplaceAll(age(t, m), []byte(recordedRun), []byte(runID)))
				}
			}
			agent.Await("takes the acks", func(s uplink.Status) bool { return s.Buffer.Acked > 1 })
			eventually(t, "the answer to a resync", func() bool { return len(tap.Payloads(device, topics.KindReport)) > 0 })
			eventually(t, "the assignment", func() bool { return lost([]any{lastManifest(t, dir)}, assignments(t, agent)) == "" })
			status, err := agent.TryStatus()
			must(t, cmp.Or(err, agent.Stop()))
			equal(t, "dropped records", status.Buffer.Dropped, 0)
			equal(t, "the log tells of a refusal", strings.Contains(agent.Log(), "refused a message"), false)
		})
	})
}
