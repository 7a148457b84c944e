// Package brokers keeps the bridge on both the old and the new broker during a move, and passes the
// operator's order on to the devices. Until a move is ordered, it adds nothing to a message's path.
package brokers

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// pollPeriod is how soon a new bundle is noticed.
const pollPeriod = 2 * time.Second

// Set is the brokers that the bridge's bundle names.
type Set struct {
	broker mqtt.Broker
	fleet  string
	log    zerolog.Logger

	mu   sync.Mutex
	plan *plan
	// file is the bundle as it was when last read, and named the URLs in it.
	file  os.FileInfo
	named []string
}

// plan is what to connect to. It is replaced, and never changed.
type plan struct {
	// move is nil if no move was ever ordered. The bridge then has one connection, as its settings say.
	move *topics.Move
	// urls lead to distinct brokers, as far as is known. The newest is first.
	urls     []string
	replaced chan struct{}
}

// New reads the bundle, if there is one.
func New(broker mqtt.Broker, fleet string, log zerolog.Logger) *Set {
	s := &Set{broker: broker, fleet: fleet, log: log, plan: &plan{replaced: make(chan struct{})}}
	s.readBundle()
	return s
}

// readBundle leaves what is wrong with the file for mqtt.Run to say.
func (s *Set) readBundle() {
	info, err := os.Stat(s.broker.Bundle)
	if err != nil || s.file != nil && os.SameFile(info, s.file) && info.ModTime().Equal(s.file.ModTime()) && info.Size() == s.file.Size() {
		return
	}
	s.file = info
	file, err := bundle.Read(s.broker.Bundle)
	if err != nil || file.Move == nil {
		return
	}
	var urls []string
	for _, url := range slices.Concat([]string{s.broker.GivenURL(), file.Broker}, file.FormerBrokers) {
		if url != "" && !slices.Contains(urls, url) {
			urls = append(urls, url)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.plan.move == nil || *s.plan.move != *file.Move || !slices.Equal(urls, s.named) {
		s.log.Info().Str("broker", file.Move.Broker).Strs("former", file.FormerBrokers).Msg("devices are ordered to this broker, and are served at the former ones too")
		s.named = urls
		s.replace(file.Move, urls)
	}
}

// replace needs the lock.
func (s *Set) replace(order *topics.Move, urls []string) {
	close(s.plan.replaced)
	s.plan = &plan{move: order, urls: urls, replaced: make(chan struct{})}
}

// sameBroker drops the later of two URLs that lead to one broker, where their logins evict each other.
func (s *Set) sameBroker(p *plan, a, b int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if kept, dropped := min(a, b), max(a, b); s.plan == p {
		s.log.Info().Stringer("broker", s.broker.At(p.urls[kept])).Str("alsoAt", p.urls[dropped]).Msg("two addresses lead to one broker")
		s.replace(p.move, slices.Delete(slices.Clone(p.urls), dropped, dropped+1))
	}
}

// Run calls [mqtt.Run] for the bridge's main session. While the fleet moves from one broker
// to another, it does so for each broker, and shows them to the session as one.
func (s *Set) Run(ctx context.Context, o mqtt.Options, session mqtt.Session) {
	var polling sync.WaitGroup
	defer polling.Wait()
	if s.broker.Bundle != "" {
		polling.Go(func() { s.poll(ctx) })
	}
	s.run(ctx, o, session, true)
}

// Share is [mqtt.Run] for one more session, with a login of its own. Something must be calling [Set.Run].
func (s *Set) Share(ctx context.Context, o mqtt.Options, session mqtt.Session) {
	s.run(ctx, o, session, false)
}

func (s *Set) poll(ctx context.Context) {
	for tick := time.Tick(pollPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			s.readBundle()
		}
	}
}

// run connects the session as the plan says, and again whenever the plan is replaced.
func (s *Set) run(ctx context.Context, o mqtt.Options, session mqtt.Session, isMain bool) {
	for ctx.Err() == nil {
		s.mu.Lock()
		p := s.plan
		s.mu.Unlock()
		planCtx, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		if p.move == nil {
			running.Go(func() { mqtt.Run(planCtx, o, session) })
		} else {
			r := newRouter(s, p, session, isMain)
			for i := range p.urls {
				running.Go(func() { mqtt.Run(planCtx, r.options(o, i), brokerSession{r, i}) })
			}
		}
		select {
		case <-ctx.Done():
		case <-p.replaced:
		}
		stop()
		running.Wait()
	}
}
