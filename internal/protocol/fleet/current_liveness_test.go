package fleet

import (
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

func (r *rig) judged(when string, want Liveness) {
	r.t.Helper()
	equal(r.t, when, r.LivenessOf(r.device), want)
	equal(r.t, when+", in the list", r.AppendCurrentLiveness(nil)[0].Liveness, want)
}

func (r *rig) loseBroker(span time.Duration) {
	r.Disconnected(nil)
	r.pass(span)
	r.judged("without the broker", Pending)
	r.Connected(r)
	r.pass(TickPeriod)
}

func TestOnlineNeedsAHeartbeatAfterABreak(t *testing.T) {
	r := newRig(t).join()
	r.judged("when heard", Online)
	r.loseBroker(time.Second)
	r.judged("after a break in which no heartbeat was due", Online)
	r.loseBroker(time.Minute)
	r.judged("after a longer one", Pending)
	equal(t, "the status", r.view().Liveness, Online)
	r.sample()
	r.judged("when heard again", Online)
}

func TestOfflineNeedsAPresenceOrSilenceAfterABreak(t *testing.T) {
	r := newRig(t).join()
	r.say(topics.KindPresence, r.presence(topics.Stopped, "one"))
	r.judged("after a goodbye", Stopped)
	r.loseBroker(time.Second)
	r.judged("after a break, in which it may have come back", Pending)
	r.Received(mqtt.Message{Topic: r.topic(topics.KindPresence), Payload: r.presence(topics.Stopped, "one"), Retained: true})
	r.judged("with its retained goodbye", Stopped)

	r = newRig(t)
	r.Expect(r.device, 0, Lost)
	r.Received(mqtt.Message{Topic: r.topic(topics.KindPresence), Payload: r.presence(topics.Connected, "two"), Retained: true})
	r.pass(29 * time.Second)
	r.judged("on an earlier bridge's word", Pending)
	r.pass(2 * time.Second)
	r.judged("after three heartbeats of silence", Lost)
}
