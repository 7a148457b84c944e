package identity

import (
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

func TestAMoveIsKeptOnlyOnceAcksComeThroughIt(t *testing.T) {
	w := enrolled(t, day)
	w.order = new(w.root.order("new", w.date().Add(time.Second)))
	w.run(12 * time.Second)
	w.wantProblem(w.machine.Status().Broker.NotMoved, "connection refused")
	w.hosts["new"] = false
	w.run(time.Minute)
	w.wantAcks("a@old", time.Minute)
	w.wantProblem(w.problems().Move, "no ack comes")

	// The order outlasts a restart, the old broker and the certificate.
	w.hosts = map[string]bool{"new": true}
	w.now += 2 * day
	w.start()
	w.wantAcks("a@new", time.Minute)
	if got, want := w.machine.Status(), (Status{RenewsItself: true, Broker: topics.BrokerState{URL: "mqtts://new:8893", Move: w.order.Sequence}}); got != want {
		t.Errorf("the status is %+v", got)
	}
}

func TestOnlyANewOrderFromTheRootMovesADevice(t *testing.T) {
	w := newWorld(t, 1)
	w.life, w.hosts["new"], w.hosts["other"] = day, true, true
	beforeTheBundle := w.root.order("other", w.date())
	w.now += time.Second
	w.file = w.bundle("a", "old")
	first, second := w.root.order("other", w.date().Add(time.Second)), w.root.order("new", w.date().Add(time.Minute))
	edited := first
	edited.Broker = second.Broker
	stays := func(at string, orders ...topics.Move) {
		for _, order := range orders {
			w.order = &order
			w.start()
			if w.run(15 * time.Second); w.ackedAs != at {
				t.Errorf("%+v has left it at %s", order, w.ackedAs)
			}
		}
	}
	stays("a@old", beforeTheBundle, edited, w.signer.order("other", w.date().Add(time.Hour)))
	stays("a@new", second, first)
}

func TestTheBrokerSettingOverridesAnOrder(t *testing.T) {
	w := enrolled(t, day)
	w.broker, w.hosts["new"] = mqtt.Broker{URL: "mqtts://old:8883"}, true
	w.order = new(w.root.order("new", w.date().Add(time.Second)))
	w.start()
	w.run(time.Minute)
	w.wantAcks("a@old", 15*time.Second)
	w.wantProblem(w.machine.Status().Broker.NotMoved, "its broker setting")
}
