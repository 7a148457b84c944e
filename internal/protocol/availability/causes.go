package availability

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/outvane/outvane/topics"
)

// Cause says why a device was not heard.
type Cause string

// The values of Cause.
const (
	LinkDown     Cause = "LinkDown"     // the agent ran
	BoxOff       Cause = "BoxOff"       // the agent did not run, and the device booted before it ran again
	AgentStopped Cause = "AgentStopped" // the agent did not run, and the device is not known to have booted
	CauseUnknown Cause = "Unknown"
)

// Causes lists every [Cause].
var Causes = []Cause{LinkDown, BoxOff, AgentStopped, CauseUnknown}

// Cause returns the cause of the largest part of the outage.
func (o *Outage) Cause() Cause {
	return slices.MaxFunc(Causes, func(a, b Cause) int { return cmp.Compare(o.Part(a), o.Part(b)) })
}

// Part returns how much of the outage had a cause. An outage that [Explain] has not looked at is all [CauseUnknown].
func (o *Outage) Part(cause Cause) time.Duration {
	if o.By == nil && cause == CauseUnknown {
		return o.Down
	}
	return o.By[cause]
}

const (
	// maxBoot is how soon after a boot the agent must start for the time between to count as [BoxOff].
	maxBoot = 5 * time.Minute
	// noise is the time that an agent needs to connect, and the bridge to notice. A cause with less time is merged into the main cause.
	noise = 3 * time.Second
)

// sample is what a device's sample says of the agent that took it.
type sample struct {
	time          time.Time
	seq, produced float64
	uptime        float64 // NaN if the device has no such reading
}

// sameRun reports whether two samples are from one run of the agent, even if the records between are missing:
// seq and produced both grow by one for each record, and only seq restarts with a new run.
func sameRun(a, b sample) bool {
	rebooted := b.uptime < a.uptime
	return b.seq > a.seq && b.produced-a.produced == b.seq-a.seq && !rebooted
}

// edges returns the indexes of the last sample up to the period's start, and of the first from its end. They may be -1 and len(samples).
func edges(samples []sample, p Period) (before, after int) {
	return sort.Search(len(samples), func(i int) bool { return samples[i].time.After(p.Start) }) - 1,
		sort.Search(len(samples), func(i int) bool { return !samples[i].time.Before(p.End) })
}

// intervals returns, for each sample, the usual time between two records of its run, or zero if the run has one sample.
func intervals(samples []sample) []time.Duration {
	usual := make([]time.Duration, len(samples))
	for first := 0; first < len(samples); {
		var steps []time.Duration
		next := first + 1
		for ; next < len(samples) && sameRun(samples[next-1], samples[next]); next++ {
			steps = append(steps, step(samples[next-1], samples[next]))
		}
		slices.Sort(steps)
		for ; first < next; first++ {
			if len(steps) > 0 {
				usual[first] = steps[(len(steps)-1)/2]
			}
		}
	}
	return usual
}

func step(a, b sample) time.Duration {
	return time.Duration(float64(b.time.Sub(a.time)) / (b.seq - a.seq))
}

// ranThroughout reports whether one run spans the period, and made about as many records as that takes.
func ranThroughout(samples []sample, p Period) bool {
	before, after := edges(samples, p)
	if before < 0 || after == len(samples) {
		return false
	}
	for i := before; i < after; i++ {
		if !sameRun(samples[i], samples[i+1]) {
			return false
		}
	}
	return len(samples) > 2 && step(samples[before], samples[after]) <= intervals(samples)[before]*101/100
}

// downtimeByCause shares an outage out among the causes.
func downtimeByCause(o *Outage, samples []sample, events []Event) map[Cause]time.Duration {
	by, left := map[Cause]time.Duration{}, o.Down
	credit := func(p Period, cause Cause) {
		for _, span := range o.spans {
			part := p.Within(span.Period).Duration()
			by[cause], left = by[cause]+part, left-part
		}
	}
	usual := intervals(samples)
	before, after := edges(samples, o.Period)
	for i := max(before, 0); i < min(after, len(samples)-1); i++ {
		a, b := samples[i], samples[i+1]
		switch gap := (Period{a.time, b.time}); {
		case !sameRun(a, b):
			betweenRuns(a, b, max(usual[i], usual[i+1]), events, credit)
		case step(a, b) <= 3*usual[i]+noise:
			credit(gap, LinkDown)
		} // Otherwise the agent lived and took no samples, as on a suspended device.
	}
	if last := len(samples) - 1; after > last {
		tail := o.Period
		if last >= 0 {
			tail.Start = samples[last].time
		}
		switch {
		case o.spans[len(o.spans)-1].State == Stopped && !tail.Start.After(o.Start.Add(noise)):
			credit(tail, AgentStopped) // the agent's message that it was stopping is the only evidence yet
		case last > before && !o.Open && tail.Duration() <= 2*usual[last]+noise:
			credit(tail, LinkDown)
		}
	}
	by[CauseUnknown] += left

	main := (&Outage{By: by}).Cause()
	for cause, part := range by {
		if cause != main && part < noise {
			by[main] += part
			delete(by, cause)
		}
	}
	return by
}

// betweenRuns credits the time from the last known sample of one run to the first of another.
func betweenRuns(a, b sample, interval time.Duration, events []Event, credit func(Period, Cause)) {
	gap := Period{a.time, b.time}
	missing, rebooted := max(b.produced-a.produced, b.seq)-1, false
	for _, e := range events {
		if !e.Time.Before(a.time) && !e.Time.After(b.time) {
			missing, rebooted = missing-1, rebooted || e.Type == string(topics.Rebooted)
		}
	}
	// Records that have yet to arrive, or were dropped, may fill much of the gap. A few may be events that share a point.
	if missing > 3 && (interval == 0 || missing*interval.Seconds() > gap.Duration().Seconds()/10) {
		return
	}
	switch booted := b.uptime < gap.Duration().Seconds(); {
	case booted && b.uptime > maxBoot.Seconds():
		boot := b.time.Add(-time.Duration(b.uptime * float64(time.Second)))
		credit(Period{a.time, boot}, BoxOff)
		credit(Period{boot, b.time}, AgentStopped)
	case booted || rebooted:
		credit(gap, BoxOff)
	default:
		credit(gap, AgentStopped)
	}
}

// evidence lists the events that bear on an outage, up to just after its end: a device reports an outage once it is over.
func evidence(p Period, events []Event) []string {
	found := []string{}
	for _, e := range events {
		text := e.Type
		if e.Reason != "" {
			text += ": " + e.Reason
		}
		within := !e.Time.Before(p.Start) && !e.Time.After(p.End.Add(topics.MaxClockSkew))
		if within && e.Type != string(topics.ConditionChanged) && !slices.Contains(found, text) {
			found = append(found, text)
		}
	}
	return found
}
