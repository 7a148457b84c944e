package scrape

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/topics"
)

// Scraper scrapes each target ahead of the next sample, so that no sample waits for one.
// The zero value is ready, and has no goroutine or timer while there is no target.
type Scraper struct {
	targets  []*target
	interval time.Duration
}

type target struct {
	Config
	// done is nil unless a scrape is planned, under way, or has yet to be taken.
	done   chan result
	cancel context.CancelFunc
	// due is the time of the next sample that should have a scrape.
	due time.Time
	// These keep the log to one line for each change.
	failure topics.ScrapeFailure
	empty   bool
}

type result struct {
	began   time.Time
	metrics map[string]topics.ScrapedMetric
	err     *failure
}

// Take returns what has been scraped since the last call, and plans the scrapes for the next,
// an interval from now. They end with ctx, which also has the log. It is for one goroutine, and never waits.
func (s *Scraper) Take(ctx context.Context, configs []Config, interval time.Duration) (scrapes []topics.Scrape) {
	s.follow(configs, interval)
	for _, t := range s.targets {
		scrapes = append(scrapes, t.take(zerolog.Ctx(ctx)))
		t.plan(ctx, interval)
	}
	return scrapes
}

// follow keeps the targets whose settings are unchanged, and stops the others.
func (s *Scraper) follow(configs []Config, interval time.Duration) {
	old := s.targets
	s.targets = nil
	for _, c := range configs {
		if i := slices.IndexFunc(old, func(t *target) bool { return reflect.DeepEqual(t.Config, c) }); i >= 0 && interval == s.interval {
			s.targets, old = append(s.targets, old[i]), slices.Delete(old, i, i+1)
		} else {
			s.targets = append(s.targets, &target{Config: c})
		}
	}
	for _, t := range old {
		t.cancel()
	}
	s.interval = interval
}

func (t *target) take(log *zerolog.Logger) topics.Scrape {
	scrape := topics.Scrape{Job: t.Name}
	select {
	case r := <-t.done:
		t.done = nil
		t.logChange(log, r)
		scrape.Up, scrape.Metrics, scrape.AgeMillis = new(true), r.metrics, min(time.Since(r.began), topics.MaxHeartbeat).Milliseconds()
		if r.err != nil {
			return scrape.Failed(r.err.reason)
		}
	default:
	}
	return scrape
}

func (t *target) logChange(log *zerolog.Logger, r result) {
	was, wasEmpty := t.failure, t.empty
	if t.failure, t.empty = "", r.err == nil && len(r.metrics) == 0; r.err != nil {
		t.failure = r.err.reason
	}
	switch {
	case r.err != nil && t.failure != was:
		log.Warn().Str("job", t.Name).Str("reason", string(t.failure)).Err(r.err).Msg("a scrape has failed")
	case t.empty && !wasEmpty:
		log.Warn().Str("job", t.Name).Msg("a scrape has no series: check its url, keep and drop")
	case r.err == nil && was != "":
		log.Info().Str("job", t.Name).Msg("a scrape works again")
	}
}

// plan begins the scrape as late as its timeout allows, so that the values are fresh.
func (t *target) plan(ctx context.Context, interval time.Duration) {
	next := time.Now().Add(interval)
	// Half an interval of slack keeps a slightly early sample from waiting a whole one.
	if t.done != nil || next.Before(t.due.Add(-interval/2)) {
		return
	}
	timeout, done := cmp.Or(t.Timeout, defaultTimeout), make(chan result, 1)
	ctx, cancel := context.WithCancel(ctx)
	t.done, t.cancel, t.due = done, cancel, next.Add(t.Interval)
	go func() {
		defer cancel()
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval - timeout - min(interval/20, time.Second)):
		}
		r := result{began: time.Now()}
		if r.metrics, r.err = t.fetch(ctx, timeout); ctx.Err() == nil {
			done <- r
		}
	}()
}
