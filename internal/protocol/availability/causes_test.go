package availability

import (
	"fmt"
	"strings"
	"testing"
)

// agent takes a sample every ten seconds.
type agent struct {
	*store
	boot, seq, produced int
	every               int // stores only each nth sample, and none if it is 0
}

func (a *agent) runs(from, to int) *agent {
	for at := from; at <= to; at += 10 {
		if a.seq++; a.every > 0 && a.seq%a.every == 0 {
			a.put(sequenceMetric, "pi", at, float64(a.seq))
			a.put(producedMetric, "pi", at, float64(a.produced))
			a.put(uptimeMetric, "pi", at, float64(at-a.boot))
		}
		a.produced++
	}
	return a
}

func (a *agent) stores(every int) *agent { a.every = every; return a }
func (a *agent) restarts() *agent        { a.seq = 0; return a }
func (a *agent) boots(at int) *agent     { a.boot = at; return a.restarts() }

func (a *agent) tells(at int, event, reason string) *agent {
	a.seq, a.produced = a.seq+1, a.produced+1
	a.put(eventMetric, "pi", at, 1, "event", event, "reason", reason)
	return a
}

func TestCauses(t *testing.T) {
	const week = 7 * 86400
	for name, c := range map[string]struct {
		state State
		back  int // the outage is from 1000 until then, or with 0 still open at 5000
		after func(*agent)
		want  string
	}{
		"a link":                     {Lost, 2000, func(a *agent) { a.runs(1000, 1990).tells(2000, "LinkOutage", "NoCarrier").runs(2000, 2100) }, "LinkDown 1000 [LinkOutage: NoCarrier]"},
		"a link, before its backlog": {Lost, 2000, func(a *agent) { a.stores(0).runs(1000, 1990).stores(1).runs(2000, 2100) }, "LinkDown 1000 []"},
		"a link, thinned":            {Lost, 2000, func(a *agent) { a.stores(16).runs(1000, 1990).stores(1).runs(2000, 2100) }, "LinkDown 1000 []"},
		"a link for a week":          {Lost, week, func(a *agent) { a.stores(100).runs(1000, week-10).stores(1).runs(week, week+100) }, "LinkDown 603800 []"},
		"a power cut":                {Lost, 2000, func(a *agent) { a.boots(1950).tells(2000, "Rebooted", "PowerLoss").runs(2000, 2100) }, "BoxOff 1000 [Rebooted: PowerLoss]"},
		"a shutdown for a week":      {Stopped, week, func(a *agent) { a.boots(week-30).runs(week, week+100) }, "BoxOff 603800 []"},
		"a boot without the agent":   {Stopped, 3000, func(a *agent) { a.boots(1500).runs(3000, 3100) }, "BoxOff 500 AgentStopped 1500 []"},
		"a stopped agent":            {Stopped, 2000, func(a *agent) { a.restarts().runs(2000, 2100) }, "AgentStopped 1000 []"},
		"a killed agent":             {Lost, 2000, func(a *agent) { a.produced = 0; a.restarts().tells(2000, "UncleanStop", "").runs(2000, 2100) }, "AgentStopped 1000 [UncleanStop]"},
		"a suspended box":            {Lost, 2000, func(a *agent) { a.runs(2000, 2100) }, "Unknown 1000 []"},
		"a box suspended for a week": {Lost, week, func(a *agent) { a.runs(week, week+100) }, "Unknown 603800 []"},
		"a link, then the power":     {Lost, 9000, func(a *agent) { a.runs(1000, 3000).boots(7980).runs(8000, 9100) }, "LinkDown 3000 BoxOff 5000 []"},
		"the same, before its backlog": {Lost, 9000, func(a *agent) {
			a.stores(0).runs(1000, 3000).boots(7980).runs(8000, 8990).stores(1).runs(9000, 9100)
		}, "Unknown 8000 []"},
		"silence so far":   {Lost, 0, func(*agent) {}, "Unknown 4000 []"},
		"a goodbye so far": {Stopped, 0, func(*agent) {}, "AgentStopped 4000 []"},
	} {
		t.Run(name, func(t *testing.T) {
			s, end := newStore(), max(5000, c.back+100)
			s.put(RecordingMetric, "", 0, 1)
			s.put(RecordingMetric, "", end, 1)
			s.change("pi", 0, Online)
			if s.change("pi", 1000, c.state); c.back > 0 {
				s.change("pi", c.back, Online)
			}
			c.after((&agent{store: s, boot: -week * 2, every: 1}).runs(0, 990))
			r := request(0, end)
			devices := read(t, s, r)
			if _, err := Explain(t.Context(), s, r, devices, 1); err != nil {
				t.Fatal(err)
			}
			o, got := &devices[0].Outages[0], ""
			for _, cause := range Causes {
				if part := o.Part(cause); part > 0 {
					got += fmt.Sprintf("%s %g ", cause, part.Seconds())
				}
			}
			if got += "[" + strings.Join(o.Evidence, ", ") + "]"; got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if s.points.Load() > 3000 {
				t.Errorf("it read %d points", s.points.Load())
			}
		})
	}
}

func TestTheLongestOutagesAreExplained(t *testing.T) {
	s := newStore()
	s.record(0, 1000)
	(&agent{store: s, every: 1}).runs(0, 1000)
	for i, at := range []int{0, 100, 110, 200, 300} {
		s.change("pi", at, []State{Online, Lost}[i%2])
	}
	devices := read(t, s, request(0, 1000))
	left, err := Explain(t.Context(), s, request(0, 1000), devices, 1)
	if by := Sum(devices...).By; left != 1 || err != nil || by[LinkDown] != 100 || by[CauseUnknown] != 10 {
		t.Errorf("left %d, with %v and the error %v", left, by, err)
	}
}
