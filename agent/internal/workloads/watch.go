package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/agent/internal/workloads/source"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

const (
	// sampleWait is how long a sample waits for the sources, and listTimeout how long each may take.
	sampleWait  = time.Second
	listTimeout = 20 * time.Second

	maxTextBytes = 255
)

type lister interface {
	List(context.Context, source.Patterns) ([]source.Workload, error)
}

// watch follows the workloads of one source.
type watch struct {
	kind     topics.WorkloadKind
	source   lister // nil while there are no patterns
	patterns source.Patterns
	// pending has the answer that is being waited for.
	pending chan answer
	cancel  context.CancelFunc

	tracked map[string]*tracked
	// listedAt is the time of the last answer to these patterns, or zero.
	listedAt     time.Time
	failure      error
	failingSince time.Time
	// listedAsDown is true if the last sample named the source as failing.
	listedAsDown bool
}

type answer struct {
	patterns  source.Patterns
	workloads []source.Workload
	err       error
	at        time.Time
}

func (w *watch) configure(patterns []string, open func() lister) {
	if len(patterns) == 0 {
		w.close()
	} else if w.source == nil {
		w.source = open()
	}
	if !slices.Equal(patterns, w.patterns) {
		w.patterns, w.listedAt = patterns, time.Time{}
	}
}

func (w *watch) close() {
	if w.pending != nil {
		w.cancel()
		<-w.pending
	}
	if systemd, ok := w.source.(*source.Systemd); ok {
		systemd.Close()
	}
	*w = watch{kind: w.kind}
}

func (w *watch) startList(ctx context.Context, clock Clock) {
	if w.source == nil || w.pending != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	pending, from, patterns := make(chan answer, 1), w.source, w.patterns
	w.pending, w.cancel = pending, cancel
	go func() {
		defer cancel()
		workloads, err := from.List(ctx, patterns)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("no answer within %s", listTimeout)
		}
		pending <- answer{patterns, workloads, err, clock.Now()}
	}()
}

// await returns the answer if it comes before timeout is closed. With no timeout it does not wait.
func (w *watch) await(timeout <-chan struct{}) (a answer, ok bool) {
	if w.pending == nil || timeout == nil && len(w.pending) == 0 {
		return a, false
	}
	if len(w.pending) > 0 {
		timeout = nil // the other source may have used up the wait
	}
	select {
	case a = <-w.pending:
		w.pending = nil
		return a, slices.Equal(a.patterns, w.patterns)
	case <-timeout:
		return a, false
	}
}

func (w *watch) answered() bool { return !w.listedAt.IsZero() && w.failure == nil }

func (w *watch) update(a answer, h *history, clearAfter time.Duration) {
	all := make(map[string]*tracked, len(a.workloads))
	for _, found := range a.workloads {
		found.Name, found.Image = input.Line(found.Name, maxTextBytes), input.Line(found.Image, maxTextBytes)
		t := w.tracked[found.Name]
		if t == nil {
			// Restarts from before the first list cannot be dated. A workload that appears later has had all of its restarts since the previous list.
			t = &tracked{kind: w.kind, readAt: w.listedAt}
		}
		t.update(found, a.at, h, clearAfter)
		all[found.Name] = t
	}
	h.endUnless(w.kind, a.at, func(name string) (bool, string) {
		if w.patterns.Match(name) {
			return all[name] != nil, topics.StateStopped
		}
		return all[name] != nil, ""
	})
	w.tracked, w.listedAt, w.failure = all, a.at, nil
}

// addHealth counts the source in SourcesUp, or names it in Sources while it fails and once on recovery, as for the hardware's sources.
func (w *watch) addHealth(r *topics.Readings) {
	if w.answered() {
		r.SourcesUp = new(*cmp.Or(r.SourcesUp, new(int64)) + 1)
	}
	if (w.failure != nil || w.listedAsDown) && len(r.Sources) < topics.MaxItems {
		health := topics.Source{Name: string(w.kind) + "s", Up: w.failure == nil}
		if w.listedAsDown = !health.Up; w.listedAsDown {
			health.Error = input.Line(w.failure.Error(), maxTextBytes)
		}
		r.Sources = append(r.Sources, health)
	}
}

// readings are sorted by name. Units use topics.Container too, since it has all of a unit's fields.
func (w *watch) readings() (all []topics.Container) {
	if !w.answered() {
		return nil
	}
	for _, t := range w.tracked {
		all = append(all, t.reading)
	}
	byName := func(a, b topics.Container) int { return cmp.Compare(a.Name, b.Name) }
	if len(all) > topics.MaxItems {
		rank := func(c topics.Container) int {
			return -slices.Index([]string{topics.StateRunning, topics.StateFailed, topics.StateCrashLooping}, c.State)
		}
		slices.SortFunc(all, func(a, b topics.Container) int { return cmp.Or(rank(a)-rank(b), byName(a, b)) })
		all = all[:topics.MaxItems]
	}
	slices.SortFunc(all, byName)
	return all
}

func (w *watch) shift(step time.Duration) {
	shift(step, &w.listedAt, &w.failingSince)
	for _, t := range w.tracked {
		s := &t.streak
		if shift(step, &t.readAt, &s.lastSeen, &s.quietSince); s.fault == nil || !s.fault.restored {
			shift(step, &s.since, &s.lastRestart)
		}
	}
}

func shift(step time.Duration, times ...*time.Time) {
	for _, t := range times {
		if !t.IsZero() {
			*t = t.Add(step)
		}
	}
}
