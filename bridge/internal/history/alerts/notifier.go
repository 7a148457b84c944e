package alerts

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/rules"

	"github.com/outvane/outvane/internal/config"
)

const (
	alertsPath     = "/api/v2/alerts"
	batchSize      = 256
	requestTimeout = 10 * time.Second
	retryAfter     = 5 * time.Second
	// maxWaiting bounds the alerts queued for an Alertmanager that is down. A firing alert that finds no room is added again a minute later.
	maxWaiting = 50_000
)

// notification is an alert as Alertmanager's API takes it.
type notification struct {
	Labels      labels.Labels `json:"labels"`
	Annotations labels.Labels `json:"annotations"`
	StartsAt    time.Time     `json:"startsAt"`
	EndsAt      time.Time     `json:"endsAt"`
}

// notifier sends every alert to every Alertmanager, as their clustering expects.
type notifier struct {
	fleet  string
	queues []*queue
}

func newNotifier(o Options) *notifier {
	n := &notifier{fleet: o.Fleet}
	for _, text := range o.URLs {
		base, _ := url.Parse(text) // Config.Check has parsed it
		base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), alertsPath) + alertsPath
		n.queues = append(n.queues, &queue{o: o, url: base, waiting: map[uint64]notification{}, wake: make(chan struct{}, 1)})
	}
	return n
}

// add does not block.
func (n *notifier) add(alerts ...*rules.Alert) {
	for _, alert := range alerts {
		// Fleets can share an Alertmanager, so the fleet label must keep their alerts apart.
		named := labels.NewBuilder(alert.Labels).Set("fleet", cmp.Or(alert.Labels.Get("fleet"), n.fleet)).Labels()
		for _, q := range n.queues {
			q.add(notification{named, alert.Annotations, alert.FiredAt, cmp.Or(alert.ResolvedAt, alert.ValidUntil)})
		}
	}
}

func (n *notifier) run(ctx context.Context) {
	var senders sync.WaitGroup
	for _, q := range n.queues {
		senders.Go(func() { q.run(ctx) })
	}
	senders.Wait()
}

// queue holds the newest version of each alert that one Alertmanager has yet to accept.
type queue struct {
	o    Options
	url  *url.URL
	wake chan struct{}

	mu      sync.Mutex
	waiting map[uint64]notification // by the hash of its labels
}

func (q *queue) add(n notification) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, known := q.waiting[n.Labels.Hash()]; known || len(q.waiting) < maxWaiting {
		q.waiting[n.Labels.Hash()] = n
	}
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) next() (batch []notification) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for n := range maps.Values(q.waiting) {
		if batch = append(batch, n); len(batch) == batchSize {
			break
		}
	}
	return batch
}

// remove deletes the alerts of a sent batch, except those that were updated meanwhile.
func (q *queue) remove(batch []notification) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, n := range batch {
		if hash := n.Labels.Hash(); q.waiting[hash].EndsAt.Equal(n.EndsAt) {
			delete(q.waiting, hash)
		}
	}
}

func (q *queue) run(ctx context.Context) {
	log, lastError := q.o.Log.With().Str("alertmanager", q.url.Host).Logger(), ""
	for {
		batch := q.next()
		if len(batch) == 0 {
			select {
			case <-ctx.Done():
				return
			case <-q.wake:
				continue
			}
		}
		err := q.post(ctx, batch)
		if err == nil || errors.Is(err, errInvalid) {
			q.remove(batch)
		}
		switch {
		case ctx.Err() != nil:
			return
		case err == nil && lastError != "":
			lastError = ""
			log.Info().Msg("alerts are delivered again")
		case err != nil:
			q.o.Metrics.failed.Inc()
			if err.Error() != lastError {
				lastError = err.Error()
				log.Error().Err(err).Msg("alerts cannot be delivered")
			}
			select {
			case <-ctx.Done():
			case <-time.After(retryAfter):
			}
		}
	}
}

// errInvalid is not retried. Alertmanager has accepted the valid alerts of that request.
var errInvalid = errors.New("it answers with the status 400, as it does for the name of a label that it does not allow")

func (q *queue) post(ctx context.Context, batch []notification) error {
	body, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, q.url.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if q.o.TokenFile != "" {
		token, err := config.ReadSecret(q.o.TokenFile)
		if err != nil {
			return fmt.Errorf("alertmanager-token-file: %w", err)
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	tlsConfig, err := q.o.TLS.Load()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if user := q.url.User; user != nil && q.o.TokenFile == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	// Unlike an http.Client, a bare transport follows no redirect, which could take the token elsewhere, and its errors quote no URL.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusBadRequest:
		return errInvalid
	}
	return fmt.Errorf("it answers with the status %d at %s", response.StatusCode, q.url.Path)
}
