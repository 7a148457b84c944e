package aclcheck

import (
	"sync"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

const (
	period    = time.Minute
	maxPeriod = 24 * time.Hour
	endMarker = "acl-check"
)

// Watch repeats the check on the bridge's own connection, since a second login would evict it.
// A marker follows the forbidden message, on the probe's topic. If only the marker comes back, the ACL is enforced.
type Watch struct {
	forbidden, marker mqtt.Message
	report            func(enforced bool)

	mu  sync.Mutex
	out mqtt.Publisher // nil while disconnected
	due time.Time
	// waiting lasts from the forbidden message until the marker is back.
	waiting, forbiddenArrived bool
	// pause grows while the broker hangs up during checks, as some do to refuse a message.
	pause time.Duration
}

// NewWatch returns a watch that calls report with each result.
func NewWatch(fleet string, report func(enforced bool)) *Watch {
	return &Watch{forbidden: forbidden(fleet, "bridge"), marker: mqtt.Message{Topic: topics.Probe(fleet), Payload: []byte(endMarker)}, report: report}
}

// Connected makes a check due at the next tick, unless checks are paused, since this may be another broker.
func (w *Watch) Connected(out mqtt.Publisher) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.out = out
	if w.pause == 0 {
		w.due = time.Time{}
	}
}

// Disconnected gives up a check that is under way.
func (w *Watch) Disconnected(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting {
		w.pause = min(max(period, 10*w.pause), maxPeriod)
		w.due = now.Add(w.pause)
	}
	w.out, w.waiting = nil, false
}

// Tick starts a check if one is due.
func (w *Watch) Tick(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.out == nil || now.Before(w.due) {
		return
	}
	if w.out.Publish(w.forbidden) && w.out.Publish(w.marker) {
		w.waiting, w.forbiddenArrived, w.due = true, false, now.Add(period)
	}
}

// Received reports whether the message was part of a check.
func (w *Watch) Received(m mqtt.Message) bool {
	isMarker := m.Topic == w.marker.Topic && string(m.Payload) == endMarker
	if !isMarker && m.Topic != w.forbidden.Topic {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case m.Retained:
	case !isMarker:
		w.forbiddenArrived = true
		w.report(false)
	case w.waiting:
		w.waiting, w.pause = false, 0
		if !w.forbiddenArrived {
			w.report(true)
		}
	}
	return true
}
