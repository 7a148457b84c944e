package uplink

import (
	"errors"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

func TestConfigureTakesANewHeartbeatAtOnce(t *testing.T) {
	r := newRig(t, func(o *Options) { o.SendInterval = time.Hour }).connect()
	r.beat()
	r.take(topics.KindState)
	r.Configure(Options{Interval: time.Second, CommitInterval: time.Minute}, store.Options{})
	r.must(r.SetState(topics.State{}))
	equal(t, "heartbeat", taken[topics.State](r, topics.KindState)[0].HeartbeatPeriod(), time.Second)
	r.beat() // the hour's wait for the next sending is over
	equal(t, "pending", r.Status().Buffer.Pending, 0)
}

func TestOnlyABridgesAckIsProgress(t *testing.T) {
	r := newRig(t, func(o *Options) { o.BrokerDelivery = true }).connect()
	var sent mqtt.Message
	r.onPublish = func(m mqtt.Message) { sent = m }
	stamp := r.sample().Stamp
	sent.OnPuback()
	tell(r, topics.KindAck, topics.Ack{Retry: ranges(stamp)})
	equal(t, "after a PUBACK and a retry", r.Progress().Acked, 0)
	r.ack(stamp)
	equal(t, "after an ack", r.Progress().Acked, stamp.Seq)
}

func TestOnlyTheAgentReportsOnAnEdgeConfig(t *testing.T) {
	r := newRig(t).connect()
	object := topics.ObjectRef{Kind: kinds.EdgeConfigName, Name: "a"}
	r.must(r.ReportConfigs([]topics.Report{{Object: object, Source: kinds.AgentSource, UID: "u", ReportBody: topics.ReportBody{Status: []byte(`{"phase":"Failed"}`)}}}))
	for _, err := range []error{
		r.Report(object, kinds.AgentSource, func(b topics.ReportBody) topics.ReportBody { return b }),
		r.Patch(object, kinds.AgentSource, nil, func(b topics.ReportBody) (topics.ReportBody, error) { return b, nil }),
		r.Withdraw(object, kinds.AgentSource),
	} {
		equal(t, "refused", errors.Is(err, ErrReserved), true)
	}
	r.pass(2 * ReportLifetime)
	r.reboot()
	equal(t, "expired", r.Status().Reports[0].Expired, false)
	r.must(r.ReportConfigs(nil))
	equal(t, "reports left", len(r.Status().Reports), 0)
}
