package liveness

import (
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

// at is a moment, in seconds from the subscription's start.
func at(seconds float64) time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(seconds * float64(time.Second)))
}

func presence(reason topics.PresenceReason, run, connection string) topics.Presence {
	return topics.Presence{Online: reason == topics.Connected, Reason: reason, RunID: run, ConnectionID: connection}
}

// connected returns a device with a timeout of 30 s, last heard at 10 s.
func connected() *Tracker {
	d := NewTracker()
	d.Connected(presence(topics.Connected, "a", "1"), at(10))
	d.Heard("a", at(10))
	return &d
}

func TestCheck(t *testing.T) {
	will := func(d *Tracker) { d.Disconnected(presence(topics.LinkLost, "a", "1"), at(20)) }
	for name, c := range map[string]struct {
		before               func(*Tracker)
		since, verified, now float64
		want                 CheckResult
	}{
		"silent for the timeout":            {verified: 40, now: 40, want: NoChange},
		"silent for longer":                 {verified: 41, now: 41, want: TimedOut},
		"longer, but not verified":          {verified: 40, now: 99, want: Overdue},
		"within the grace after a break":    {since: 20, verified: 55, now: 55, want: NoChange},
		"past the grace after a break":      {since: 20, verified: 56, now: 56, want: TimedOut},
		"a short heartbeat gets 3 s":        {before: func(d *Tracker) { d.HeartbeatPeriod = time.Millisecond }, verified: 13, now: 13, want: NoChange},
		"awaited anew":                      {before: func(d *Tracker) { d.Await(at(30)) }, verified: 60, now: 60, want: NoChange},
		"a will within its grace":           {before: will, now: 23, want: NoChange},
		"a will past its grace":             {before: will, now: 24, want: ConnectionBroke},
		"a will on a slow link":             {before: func(d *Tracker) { d.Sampled(topics.Stamp{RunID: "a", Seq: 1, DelayMillis: 5000}, at(10)); will(d) }, now: 33, want: NoChange},
		"a will from before a break":        {before: will, since: 21, now: 30, want: NoChange},
		"a will, and then a message":        {before: func(d *Tracker) { will(d); d.Heard("a", at(21)) }, now: 30, want: NoChange},
		"a will, and then an older message": {before: func(d *Tracker) { will(d); d.Heard("a", at(19)) }, now: 30, want: ConnectionBroke},
	} {
		d := connected()
		if c.before != nil {
			c.before(d)
		}
		got := d.Check(Subscription{Since: at(c.since), Grace: ReconnectGrace, Verified: at(c.verified)}, at(c.now))
		if lost := c.want == TimedOut || c.want == ConnectionBroke; got != c.want || (d.Liveness == Lost) != lost {
			t.Errorf("%s: the finding is %d and the state %d, want the finding %d", name, got, d.Liveness, c.want)
		}
	}
}

func TestOnlyAnotherRunEndsAGoodbye(t *testing.T) {
	d, goodbye := connected(), presence(topics.Stopped, "a", "1")
	d.Sampled(topics.Stamp{RunID: "a", Seq: 1}, at(10))
	d.Disconnected(goodbye, at(11))
	if d.Heard("a", at(12)) || d.Heard("", at(12)) || d.Check(Subscription{Verified: at(99)}, at(99)) != NoChange || d.Liveness != Stopped {
		t.Errorf("after its last messages, the state is %d", d.Liveness)
	}
	d.Sampled(topics.Stamp{RunID: "b", Seq: 1}, at(100))
	if !d.Heard("b", at(100)) || d.Liveness != Online || !d.Outdated(goodbye) {
		t.Errorf("after the next run's sample, the state is %d", d.Liveness)
	}
}

func TestARunThatReturnsMakesADuplicate(t *testing.T) {
	d := connected()
	for i, step := range []struct {
		run  string
		want RunChange
	}{{"a", SameRun}, {"b", NewRun}, {"a", EarlierRun}} {
		if got := d.Connected(presence(topics.Connected, step.run, "2"), at(20)); got != step.want || d.Duplicate != (got == EarlierRun) {
			t.Errorf("connection %d is %d, and duplicate is %t", i, got, d.Duplicate)
		}
	}
	if d.EndDuplicate(Subscription{}, at(110)) || d.EndDuplicate(Subscription{Since: at(21)}, at(111)) {
		t.Error("it ended before nine heartbeats were seen with one agent")
	}
	if !d.EndDuplicate(Subscription{}, at(111)) || d.Duplicate {
		t.Error("it did not end")
	}
}
