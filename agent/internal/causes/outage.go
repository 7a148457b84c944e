package causes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

const (
	// settleTime is how long an outage must last to be recorded while still ongoing, in case the power fails before it ends.
	// It is also how long the network may take to come up when the agent starts.
	settleTime = time.Minute
	// A link that flaps gets eventBurst events, and then one in each eventPeriod.
	eventBurst  = 5
	eventPeriod = 10 * time.Minute
)

// OutageOptions configure [Outages].
type OutageOptions struct {
	// Now is the time since boot, and TimeAt converts such a time to wall-clock time.
	Now    func() time.Duration
	TimeAt func(time.Duration) (_ time.Time, certain bool)
	// NoCarrier is asked only after a failure that it could explain.
	NoCarrier func() bool
	Record    func(topics.Event)
}

// Outages follows the connection to the broker, and records an event for each outage. It is safe for concurrent use.
type Outages struct {
	o OutageOptions

	mu           sync.Mutex
	hasConnected bool
	down         bool
	// current is the outage in progress, up to its last failure. failedAt and latestCause are that failure's time and cause.
	current       tally
	failedAt      time.Duration
	latestCause   topics.OutageCause
	recordedCause topics.OutageCause // the cause that an event has already given for the outage in progress
	// ended are the outages that wait for their event.
	ended tally
	// rateLimitTime limits the rate of events. Each event moves it one eventPeriod further ahead of the clock.
	rateLimitTime time.Duration

	last        *topics.LastOutage
	lastAt      time.Duration
	lastIsDated bool
}

// tally is the time for which each cause was seen.
type tally struct {
	count int64
	by    map[topics.OutageCause]share
}

type share struct {
	time   time.Duration
	detail string
}

func (t *tally) add(cause topics.OutageCause, d time.Duration, detail string) {
	if t.by == nil {
		t.by = map[topics.OutageCause]share{}
	}
	t.by[cause] = share{t.by[cause].time + d, detail}
}

func (t *tally) sum() (o topics.Outage, total time.Duration) {
	seconds := func(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
	o.SecondsBy = map[topics.OutageCause]float64{}
	longest := time.Duration(-1)
	for _, cause := range slices.Sorted(maps.Keys(t.by)) {
		s := t.by[cause]
		if total += s.time; s.time > longest {
			o.Cause, o.Detail, longest = cause, s.detail, s.time
		}
		if s.time > 0 {
			o.SecondsBy[cause] = seconds(s.time)
		}
	}
	if o.Seconds = seconds(total); len(o.SecondsBy) < 2 {
		o.SecondsBy = nil
	}
	if t.count > 1 {
		o.Count = t.count
	}
	return o, total
}

// NewOutages starts with no connection.
func NewOutages(o OutageOptions) *Outages { return &Outages{o: o, down: true, failedAt: o.Now()} }

// Disconnected is called when the connection is lost, and after each failed attempt to connect.
func (t *Outages) Disconnected(err error) {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, net.ErrClosed) {
		return // the agent's own doing
	}
	cause := mqtt.CauseOf(err)
	if (cause == topics.OutageNoRoute || cause == topics.OutageDNS || cause == topics.OutageNoAnswer) && t.o.NoCarrier() {
		cause = topics.OutageNoCarrier
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.o.Now()
	if !t.down {
		t.down, t.failedAt = true, now
	}
	t.current.add(cause, now-t.failedAt, input.Clip(err.Error()))
	t.failedAt, t.latestCause = now, cause
	t.recordDue(false)
}

// Connected ends an outage.
func (t *Outages) Connected() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latestCause != "" {
		t.current.add(t.latestCause, t.o.Now()-t.failedAt, t.current.by[t.latestCause].detail)
		if _, length := t.current.sum(); t.hasConnected || length >= settleTime {
			t.ended.count++
			for cause, s := range t.current.by {
				t.ended.add(cause, s.time, s.detail)
			}
		}
	}
	t.hasConnected, t.down, t.current, t.latestCause, t.recordedCause = true, false, tally{}, "", ""
	t.recordDue(false)
}

// Tick records the outages that the rate limit has held back. Call it now and then, as with each sample.
func (t *Outages) Tick() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recordDue(false)
}

// Stop records the outages that have no event yet, whatever the rate limit.
func (t *Outages) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recordedCause = ""
	t.recordDue(true)
}

func (t *Outages) recordDue(stopping bool) {
	mayRecord := func() bool { return stopping || t.rateLimitTime-t.o.Now() <= (eventBurst-1)*eventPeriod }
	if t.ended.count > 0 && mayRecord() {
		outage, _ := t.ended.sum()
		t.record(outage)
		t.ended = tally{}
	}
	if t.latestCause == "" {
		return
	}
	if outage, length := t.current.sum(); length >= settleTime && outage.Cause != t.recordedCause && mayRecord() {
		outage.Ongoing, t.recordedCause = true, outage.Cause
		t.record(outage)
	}
}

func (t *Outages) record(o topics.Outage) {
	now := t.o.Now()
	t.rateLimitTime = max(t.rateLimitTime, now) + eventPeriod
	t.last, t.lastAt, t.lastIsDated = &topics.LastOutage{Outage: o}, now, false

	length := time.Duration(o.Seconds * float64(time.Second))
	if length > 10*time.Second {
		length = length.Round(time.Second)
	}
	what := fmt.Sprintf("no connection to the broker for %v", length)
	if o.Count > 1 {
		what = fmt.Sprintf("%d outages, with %s in all", o.Count, what)
	} else if o.Ongoing {
		what += " so far"
	}
	t.o.Record(topics.Event{Type: topics.LinkOutage, Outage: &o, Message: fmt.Sprintf("%s: %s: %s", o.Cause, what, o.Detail)})
}

// Last returns the latest outage that has an event, or nil. The returned value is never modified.
func (t *Outages) Last() *topics.LastOutage {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last != nil && !t.lastIsDated {
		// Each change makes the device send its state again, so a time that was nearly right stays.
		var at time.Time
		if at, t.lastIsDated = t.o.TimeAt(t.lastAt); at.Sub(t.last.Time).Abs() > topics.MaxClockSkew {
			t.last = &topics.LastOutage{Outage: t.last.Outage, Time: at.Truncate(time.Second)}
		}
	}
	return t.last
}
