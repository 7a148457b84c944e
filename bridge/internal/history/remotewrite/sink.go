// Package remotewrite keeps history in any receiver of the Prometheus
// remote-write protocol, version 1.0.
package remotewrite

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/outvane/outvane/internal/protocol/history"
)

const (
	requestTimeout = 30 * time.Second
	// refusalLogInterval spaces the warnings for each kind of refusal. Refusals
	// have no recovery to log: other records are being stored all the while.
	refusalLogInterval = 10 * time.Minute
)

// Sink is a [history.Sink]. It queues nothing: what it cannot store stays on the device.
type Sink struct {
	config Config
	fleet  string
	client *http.Client
	log    zerolog.Logger

	evidence    evidence
	suspects    suspects
	refusalLogs [outcomes]rate.Sometimes

	mu     sync.Mutex
	outage string // the reason last logged; empty while the receiver works
}

// New checks the configuration and that its secrets can be read. It does not
// contact the receiver, which may well be down.
func New(config Config, fleet string, log zerolog.Logger) (*Sink, error) {
	config.URL = strings.TrimSpace(config.URL)
	if err := config.check(); err != nil {
		return nil, err
	}
	s := &Sink{config: config, fleet: fleet, client: &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     config.TLS.Clone(),
			MaxIdleConnsPerHost: 32,
			IdleConnTimeout:     90 * time.Second,
		},
		// Following a redirect could turn the POST into a GET of a login page, which answers 200.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       requestTimeout,
	}}
	req, _, err := s.newRequest(context.Background(), http.MethodPost, nil)
	if err != nil {
		return nil, err
	}
	s.log = log.With().Str("receiver", req.URL.Host).Logger()
	s.suspects.answers = map[string]answer{}
	for i := range s.refusalLogs {
		s.refusalLogs[i].Interval = refusalLogInterval
	}
	return s, nil
}

// Store implements [history.Sink].
func (s *Sink) Store(ctx context.Context, records []history.Record) []history.Result {
	d := delivery{fleet: s.fleet, post: func(body []byte) answer { return s.write(ctx, body) }, refused: s.logRefusal, suspects: &s.suspects}
	results := d.run(records, time.Now())
	if ctx.Err() == nil && (d.outage != nil || d.stored) {
		s.logOutage(d.outage)
	}
	return results
}

// Close closes idle connections.
func (s *Sink) Close() { s.client.CloseIdleConnections() }

func (s *Sink) logRefusal(device string, a answer) {
	s.refusalLogs[a.outcome].Do(func() {
		s.log.Warn().Str("device", device).Str("detail", a.detail).Msg(a.reason)
	})
}

// logOutage logs each new reason for an outage, and the outage's end. Pass nil when the receiver works.
func (s *Sink) logOutage(a *answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case a == nil && s.outage != "":
		s.outage = ""
		s.log.Info().Msg("the history store takes records again")
	case a != nil && s.outage != a.reason:
		s.outage = a.reason
		s.log.Error().Str("detail", a.detail).Msg(a.reason)
	}
}
