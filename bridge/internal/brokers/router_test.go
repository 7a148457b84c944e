package brokers

import (
	"slices"
	"testing"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// sent is a connection, which remembers what was published.
type sent []mqtt.Message

func (s *sent) Publish(m mqtt.Message) bool {
	*s = append(*s, m)
	return true
}

func (s *sent) take() (names []string) {
	for _, m := range *s {
		_, client, kind := split(m.Topic)
		names = append(names, client+"/"+kind)
	}
	*s = nil
	return names
}

// acker acks every sample.
type acker struct {
	mqtt.Session
	out mqtt.Publisher
}

func (a *acker) Connected(out mqtt.Publisher) { a.out = out }
func (a *acker) Disconnected(error)           { a.out = nil }

func (a *acker) Received(m mqtt.Message) {
	if topic, _ := topics.Parse(m.Topic); topic.Kind == topics.KindSample {
		topic.Kind = topics.KindAck
		a.out.Publish(mqtt.Message{Topic: topic.String()})
	}
}

func moving() (s *Set, session *acker, newLink, oldLink brokerSession) {
	s, session = New(mqtt.Broker{}, "f", zerolog.Nop()), &acker{}
	s.replace(&topics.Move{Sequence: 7}, []string{"mqtts://new", "mqtts://old"})
	r := newRouter(s, s.plan, session, true)
	return s, session, brokerSession{r, 0}, brokerSession{r, 1}
}

func TestEachDeviceIsAnsweredWhereItSpeaksAndOrderedOnceTheNewBrokerIsUp(t *testing.T) {
	_, session, newLink, oldLink := moving()
	var onNew, onOld sent
	say := func(l brokerSession, device string, kind topics.Kind, payload string) {
		l.Received(mqtt.Message{Topic: topics.Topic{Fleet: "f", Device: device, Kind: kind}.String(), Payload: []byte(payload)})
	}
	want := func(out *sent, names ...string) {
		t.Helper()
		if got := out.take(); !slices.Equal(got, names) {
			t.Errorf("got %q, want %q", got, names)
		}
	}
	oldLink.Connected(&onOld)
	say(oldLink, "a", topics.KindState, `{"broker":{"url":"mqtts://old","move":6}}`)
	say(oldLink, "told", topics.KindState, `{"broker":{"url":"mqtts://old","move":7}}`)
	say(oldLink, "released", topics.KindState, `{}`)
	say(oldLink, "a", topics.KindSample, "")
	want(&onOld, "marker/", "a/ack")

	newLink.Connected(&onNew)
	for _, device := range []string{"a", "a", "told", "released"} {
		say(oldLink, device, topics.KindSample, "")
	}
	want(&onOld, "a/ack", "a/move", "a/ack", "told/ack", "released/ack")
	say(newLink, "a", topics.KindSample, "")
	say(oldLink, "a", topics.KindPresence, "")
	session.out.Publish(mqtt.Message{Topic: topics.Topic{Fleet: "f", Device: "a", Kind: topics.KindResync}.String()})
	session.out.Publish(mqtt.Message{Topic: topics.Probe("f")})
	want(&onNew, "marker/", "a/ack", "a/resync", "probe/")
	want(&onOld, "probe/")

	if oldLink.Disconnected(nil); session.out == nil {
		t.Error("the session is down while one broker is up")
	}
	if newLink.Disconnected(nil); session.out != nil {
		t.Error("the session is up with no broker")
	}
}

func TestTwoNamesOfOneBrokerGetOneConnection(t *testing.T) {
	s, _, newLink, oldLink := moving()
	var out sent
	oldLink.Connected(&out)
	oldLink.Received(out[0])
	newLink.Received(mqtt.Message{Topic: topics.Marker("f"), Payload: []byte("OF-AN-EARLIER-RUN/1")})
	if len(s.plan.urls) != 2 {
		t.Fatalf("with no evidence, the URLs are %q", s.plan.urls)
	}
	if newLink.Received(out[0]); !slices.Equal(s.plan.urls, []string{"mqtts://new"}) {
		t.Errorf("the URLs are %q", s.plan.urls)
	}
}
