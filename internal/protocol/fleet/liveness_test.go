package fleet

import (
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/topics"
)

func TestThreeSilentHeartbeatsMakeADeviceLost(t *testing.T) {
	r := newRig(t).join()
	r.beat(time.Minute)
	r.turns(Lost, 30*time.Second)
	equal(t, "its sample", r.view().Sample, nil)
	r.sample()
	equal(t, "liveness", r.view().Liveness, Online)
}

func TestWills(t *testing.T) {
	r := newRig(t).join()
	r.beat(time.Minute)
	r.say(topics.KindPresence, r.presence(topics.LinkLost, "one"))
	r.turns(Lost, liveness.WillGrace)

	r.join().say(topics.KindPresence, r.presence(topics.LinkLost, "one"))
	r.pass(time.Second)
	r.say(topics.KindPresence, r.presence(topics.Connected, "two"))
	r.say(topics.KindPresence, r.presence(topics.LinkLost, "one")) // an earlier connection's
	r.turns(Lost, 30*time.Second)
}

func TestAGoodbyeOutlastsTheRunsLastMessages(t *testing.T) {
	r := newRig(t).join()
	goodbye := r.presence(topics.Stopped, "one")
	r.say(topics.KindPresence, goodbye)
	r.sample()
	r.say(topics.KindReport, report("a", topics.ReportBody{}))
	r.pass(time.Minute)
	equal(t, "liveness", r.view().Liveness, Stopped)

	r.run = "second"
	r.sample()
	r.say(topics.KindPresence, goodbye)
	equal(t, "liveness after the next run's sample", r.view().Liveness, Online)
}

func TestRetainedMessagesOnlyChooseTheReason(t *testing.T) {
	for reason, want := range map[topics.PresenceReason]Liveness{topics.Connected: Lost, topics.LinkLost: Lost, topics.Stopped: Stopped} {
		r := newRig(t)
		r.Received(mqtt.Message{Topic: r.topic(topics.KindPresence), Payload: r.presence(reason, "one"), Retained: true})
		r.Received(mqtt.Message{Topic: r.topic(topics.KindState), Payload: encode(topics.State{HeartbeatSeconds: 1}), Retained: true})
		equal(t, "name", r.view().Name, "")
		r.Expect(r.device, 10*time.Second, Pending)
		equal(t, "settled while it is awaited", r.holding("a").Settled, false)
		r.turns(want, 30*time.Second+liveness.ReconnectGrace)
		equal(t, "settled", r.holding("a").Settled, true)
	}
}

func TestAStrangersWillOrGarbageMakesNoDevice(t *testing.T) {
	r := newRig(t)
	r.say(topics.KindPresence, r.presence(topics.LinkLost, "one"))
	r.say(topics.KindPresence, r.presence(topics.Stopped, "one"))
	r.say(topics.KindSample, []byte("{"))
	r.say(topics.KindBacklog, []byte("x"))
	equal(t, "name", r.view().Name, "")
}

func TestABacklogIsNoSignOfLife(t *testing.T) {
	r := newRig(t).join()
	r.beat(time.Minute)
	r.pass(20 * time.Second)
	r.say(topics.KindBacklog, []byte("x"))
	r.turns(Lost, 10*time.Second)
}

func TestDevicesGetGraceAfterAnOutage(t *testing.T) {
	r := newRig(t).join()
	r.say(topics.KindPresence, r.presence(topics.LinkLost, "one")) // from a broker that is stopping
	r.Disconnected(nil)
	r.pass(time.Minute)
	equal(t, "can aggregate", r.CanAggregate(), false)
	r.Connected(r)
	r.pass(TickPeriod)
	equal(t, "can aggregate", r.CanAggregate(), true)
	r.turns(Lost, 30*time.Second+liveness.ReconnectGrace)
}

func TestANewBridgeAsksASlowDevice(t *testing.T) {
	r := newRig(t)
	r.Expect(r.device, time.Hour, Pending)
	r.pass(time.Minute)
	equal(t, "resyncs", r.take(topics.KindResync), 1)
}
