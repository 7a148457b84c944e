package uplink

import (
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// meteredRig sends every five minutes, on a link that charges for what is published.
type meteredRig struct {
	*rig
	spent int64 // in this run
}

func newMeteredRig(t *testing.T, dailyBytes int64) *meteredRig {
	m := &meteredRig{}
	m.rig = newRig(t, func(o *Options) {
		o.SendInterval, o.CommitInterval, o.DailyBytes = 5*time.Minute, time.Hour, dailyBytes
		o.LinkBytes = func() int64 { return m.spent }
	})
	m.onPublish = func(message mqtt.Message) { m.spent += int64(len(message.Payload)) + heartbeatOverhead }
	m.connect()
	return m
}

// live samples for a span, acks all that is sent, and returns the number of heartbeats.
func (m *meteredRig) live(span time.Duration) (heartbeats int) {
	for range span / m.options.Interval {
		if sample := m.sample(); sample.Seq != 0 {
			heartbeats++
			m.ack(sample.Stamp)
		}
		for batch, _ := m.batch(); len(batch) > 0; batch, _ = m.batch() {
			m.ack(batch...)
		}
		m.pass(m.options.Interval)
	}
	return heartbeats
}

func TestBudgetHoldsHistoryAndKeepsEveryHeartbeat(t *testing.T) {
	const budget = 400_000
	m := newMeteredRig(t, budget)
	equal(t, "heartbeats", m.live(day-time.Minute), 288)
	status := m.Status()
	if used := status.Link.BytesToday; used != m.spent || used > budget || used < 0.85*budget {
		t.Errorf("counted %d of %d bytes spent, with a budget of %d", used, m.spent, budget)
	}
	if !status.Link.HistoryHeld || status.Buffer.Pending < 1000 || status.Buffer.Dropped > 0 {
		t.Errorf("history is not waiting: %+v", status)
	}
	equal(t, "warnings", m.logged("the backlog waits"), 1)

	m.live(10 * time.Minute)
	if next := m.Status(); next.Link.BytesToday > budget/2 || next.Buffer.Pending > status.Buffer.Pending/2 {
		t.Errorf("the next day did not start anew: %+v", next)
	}
}

func TestBudgetKeepsRoomForPings(t *testing.T) {
	m := newMeteredRig(t, 1e6)
	m.live(time.Minute)
	equal(t, "history is held", m.Status().Link.HistoryHeld, false)
	m.opts.KeepAlive = func() time.Duration { return 20 * time.Second }
	m.live(5 * time.Minute)
	equal(t, "history is held for pings", m.Status().Link.HistoryHeld, true)
}

func TestStateGoesPastTheBudget(t *testing.T) {
	m := newMeteredRig(t, 1e6)
	m.live(time.Minute)
	m.spent += 2e6
	m.Event(topics.Event{Type: topics.ConditionChanged})
	m.must(m.report("a", counting(1)))
	equal(t, "heartbeats", m.live(10*time.Minute), 2)
	equal(t, "events", len(m.take(topics.KindEvent)), 1)
	equal(t, "reports", len(m.take(topics.KindReport)), 1)
	equal(t, "warnings", m.logged("over --daily-bytes"), 1)
	m.Connected(m)
	if told := m.sample().LinkBytesToday; told == nil || *told < 2e6 {
		t.Errorf("the sample says %v", told)
	}
}

func TestCountOutlivesACrashAndAWrongClockWithFewWrites(t *testing.T) {
	const budget = 10e6
	m := newMeteredRig(t, budget)
	m.live(time.Minute)
	before := m.disk.Writes()
	for range 100 {
		m.spent += budget / 100
		m.live(m.options.Interval)
	}
	if writes := m.disk.Writes() - before; writes > 1/saveShare {
		t.Errorf("the count cost %d writes", writes)
	}

	spent := m.spent
	m.spent, m.clockError = 0, 3*day
	m.reboot()
	m.sample()
	if used := m.Status().Link.BytesToday; used > spent || used < spent-saveShare*budget {
		t.Errorf("after a crash, %d of %d bytes are counted", used, spent)
	}
	m.connect()
	m.live(time.Minute)
	equal(t, "history is held", m.Status().Link.HistoryHeld, true)
}

func TestUnmeteredLinkKeepsTheCountOutOfSamplesAndOffTheDisk(t *testing.T) {
	r := newRig(t, func(o *Options) { o.LinkBytes = func() int64 { return 7 } }).connect()
	equal(t, "in the sample", r.sample().LinkBytesToday, nil)
	equal(t, "in the status", r.Status().Link.BytesToday, 7)
	r.must(r.Close())
	equal(t, "on the disk", string(r.buffer.Get(budgetKey)), "")
}
