package promises

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/outvane/outvane/topics"
)

// Message is one MQTT message of a recording.
type Message struct {
	Topic   topics.Topic
	Payload []byte
}

// String returns a line as mosquitto_sub -v prints it, but with a backlog in base64.
func (m Message) String() string {
	if m.Topic.Kind == topics.KindBacklog {
		return m.Topic.String() + " " + base64.StdEncoding.EncodeToString(m.Payload)
	}
	return m.Topic.String() + " " + string(m.Payload)
}

// ParseMessage is the inverse of [Message.String].
func ParseMessage(line string) (m Message, err error) {
	topic, payload, _ := strings.Cut(strings.TrimSpace(line), " ")
	m.Payload = []byte(payload)
	if m.Topic, err = topics.Parse(topic); m.Topic.Kind == topics.KindBacklog {
		m.Payload, err = base64.StdEncoding.DecodeString(payload)
	}
	return m, err
}

// Rewrite edits the payloads of one device's recording. It shifts the digests
// of its state and reports by as much, so that they match if they did before.
func Rewrite(recording []Message, edit func(Message) []byte) (edited []Message, err error) {
	var stateShift, reportsShift topics.Digest
	shifts := map[string]topics.Digest{}
	for _, m := range recording {
		payload := edit(m)
		shift := topics.DigestOf(m.Payload) ^ topics.DigestOf(payload)
		switch m.Topic.Kind {
		case topics.KindState:
			stateShift = shift
		case topics.KindSample:
			var s topics.Sample
			err = json.Unmarshal(payload, &s)
			payload = shiftDigest(shiftDigest(payload, "state", s.Digests.State, stateShift), "reports", s.Digests.Reports, reportsShift)
		case topics.KindReport:
			var r topics.Report
			if err = json.Unmarshal(payload, &r); r.Index != nil {
				payload = shiftDigest(payload, "digest", r.Index.Digest, reportsShift)
				break
			}
			if r.Withdrawn || r.Object == (topics.ObjectRef{}) { // a part or a receipt is in no digest
				shift = 0
			}
			reportsShift ^= shifts[r.Key()] ^ shift
			shifts[r.Key()] = shift
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Topic, err)
		}
		edited = append(edited, Message{m.Topic, payload})
	}
	return edited, nil
}

func shiftDigest(payload []byte, field string, digest, shift topics.Digest) []byte {
	spell := func(d topics.Digest) []byte { return fmt.Appendf(nil, `%q:"%x"`, field, uint64(d)) }
	return bytes.Replace(payload, spell(digest), spell(digest^shift), 1)
}
