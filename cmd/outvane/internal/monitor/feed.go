package monitor

import (
	"context"
	"encoding/json"
	"iter"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// ChangeType says what a [Change] is about. Most are named after a kind of topic.
type ChangeType string

// The types of [Change].
const (
	StatusChange     ChangeType = "status"
	EventChange      ChangeType = "event"
	StateChange      ChangeType = "state"
	ReportChange     ChangeType = "report"
	AssignmentChange ChangeType = "assignment"
	BacklogChange    ChangeType = "backlog"
	InvalidChange    ChangeType = "invalid"
	SampleChange     ChangeType = "sample"
	AckChange        ChangeType = "ack"
	ResyncChange     ChangeType = "resync"
	// LinkChange is about the viewer itself, and passes every filter.
	LinkChange ChangeType = "link"
)

// UsualTypes are shown by default. A healthy fleet seldom has such changes.
func UsualTypes() []ChangeType {
	return []ChangeType{StatusChange, EventChange, StateChange, ReportChange, AssignmentChange, BacklogChange, InvalidChange}
}

// AllTypes are those that can be asked for.
func AllTypes() []ChangeType { return append(UsualTypes(), SampleChange, AckChange, ResyncChange) }

// Change is one thing that happened. Its text is as the device sent it.
type Change struct {
	// Time is when the viewer learned of it.
	Time    time.Time  `json:"time"`
	Device  string     `json:"device,omitempty"`
	Type    ChangeType `json:"type"`
	Status  Status     `json:"status,omitempty"`
	Message string     `json:"message"`
	// Backlog marks a sample or an event that came late, in a batch.
	Backlog bool            `json:"backlog,omitempty"`
	Payload json.RawMessage `json:"payload,omitempty"`
}

// feedBytes bounds what waits for a slow reader.
const feedBytes = 64 << 20

// Feed queues changes, so that a slow reader never holds up the link.
type Feed struct {
	types    []ChangeType
	patterns []string
	ready    chan struct{}

	mu      sync.Mutex
	queue   []Change
	size    int
	skipped int
}

// NewFeed returns a feed of the given types. The patterns, for [path.Match], pick devices; none means all.
func NewFeed(types []ChangeType, patterns []string) *Feed {
	return &Feed{types: types, patterns: patterns, ready: make(chan struct{}, 1)}
}

// kinds returns the topics that the feed needs beyond those that decide a status.
func (f *Feed) kinds() (kinds []topics.Kind) {
	for _, t := range []ChangeType{ReportChange, AssignmentChange, AckChange, ResyncChange} {
		if f.needs(t) {
			kinds = append(kinds, topics.Kind(t))
		}
	}
	return kinds
}

func (f *Feed) wants(t ChangeType) bool { return t == LinkChange || slices.Contains(f.types, t) }

func (f *Feed) needs(t ChangeType) bool {
	switch {
	case f.wants(t):
		return true
	case t == BacklogChange:
		return f.wants(EventChange) || f.wants(SampleChange) || f.wants(InvalidChange)
	}
	return t == ReportChange && f.wants(InvalidChange)
}

func (f *Feed) matchesDevice(device string) bool {
	return len(f.patterns) == 0 || slices.ContainsFunc(f.patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, device) // a bad pattern matches nothing
		return matched
	})
}

func (f *Feed) add(c Change) {
	if f == nil || !f.needs(c.Type) || c.Type != LinkChange && !f.matchesDevice(c.Device) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.size > feedBytes {
		f.skipped++
		return
	}
	const overhead = 128
	f.queue, f.size = append(f.queue, c), f.size+overhead+len(c.Message)+len(c.Payload)
	select {
	case f.ready <- struct{}{}:
	default:
	}
}

func (f *Feed) take() []Change {
	f.mu.Lock()
	defer f.mu.Unlock()
	queue := f.queue
	if f.skipped > 0 {
		queue = append(queue, Change{Time: time.Now(), Type: LinkChange, Message: "skipped " + show.Plural(f.skipped, "message") + ", because the output was not read in time"})
	}
	f.queue, f.size, f.skipped = nil, 0, 0
	return queue
}

// Changes yields the changes in order, with backlogs unpacked, until ctx ends.
func (f *Feed) Changes(ctx context.Context) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for {
			select {
			case <-ctx.Done():
				return
			case <-f.ready:
			}
			for _, queued := range f.take() {
				for _, c := range expand(queued) {
					if ctx.Err() != nil || f.wants(c.Type) && !yield(c) {
						return
					}
				}
			}
		}
	}
}
