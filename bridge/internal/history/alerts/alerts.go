// Package alerts does for the built-in store what a Prometheus server does around its
// TSDB: it stores the bridge's metrics, evaluates rules, and notifies Alertmanager.
package alerts

import (
	"context"
	"log/slog"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/rules"
	"github.com/prometheus/prometheus/storage"
	"github.com/rs/zerolog"
)

const (
	evaluationInterval = 30 * time.Second
	// resendDelay is how often a firing alert is sent again. Alertmanager resolves an alert that is not resent for four times as long.
	resendDelay = time.Minute
	// reloadInterval is about as fast as a mounted ConfigMap changes.
	reloadInterval = time.Minute
)

// Storage is what rules read, and write their results to.
type Storage interface {
	storage.Queryable
	storage.Appendable
}

// Options configure a [Manager].
type Options struct {
	Config
	Fleet   string
	Storage Storage
	Engine  promql.QueryEngine
	// Gatherer gives the bridge's own metrics.
	Gatherer prometheus.Gatherer
	Metrics  *Metrics
	Log      zerolog.Logger
}

// Manager evaluates the rules for one period as the leader.
type Manager struct {
	o        Options
	rules    *rules.Manager
	notifier *notifier
	own      ownMetrics
	// scrapeInterval is how often the bridge's own metrics are stored.
	scrapeInterval time.Duration
	// loadError is the last error from loading the rules, so that a repeat is not logged.
	loadError string
}

// New returns a manager, which does its work in [Manager.Run] until ctx ends.
func New(ctx context.Context, o Options) *Manager {
	m := &Manager{o: o, notifier: newNotifier(o), own: ownMetrics{gatherer: o.Gatherer, fleet: o.Fleet}, scrapeInterval: 15 * time.Second}
	m.rules = rules.NewManager(&rules.ManagerOptions{
		Context: ctx, Queryable: o.Storage, Appendable: o.Storage, QueryFunc: rules.EngineQueryFunc(o.Engine, o.Storage),
		NotifyFunc: func(_ context.Context, _ string, alerts ...*rules.Alert) { m.notifier.add(alerts...) },
		// With these, an alert that fired before a restart goes on firing.
		OutageTolerance: time.Hour, ForGracePeriod: time.Minute,
		ResendDelay: resendDelay, GroupLoader: loader{}, ExternalURL: &url.URL{}, Metrics: o.Metrics.rules,
		Logger: slog.New(zerolog.NewSlogHandler(o.Log.Level(max(o.Log.GetLevel(), zerolog.WarnLevel)).Sample(&zerolog.BurstSampler{Burst: 5, Period: 10 * time.Minute}))),
	})
	return m
}

// Run evaluates and notifies until ctx ends.
func (m *Manager) Run(ctx context.Context) {
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { m.notifier.run(ctx) })
	parts.Go(m.rules.Run)
	defer m.rules.Stop()

	m.storeOwnMetrics(ctx)
	m.load()
	for scrape, reload := time.Tick(m.scrapeInterval), time.Tick(reloadInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-scrape:
			m.storeOwnMetrics(ctx)
		case <-reload:
			m.load()
		}
	}
}

// Active returns the alerts that are pending or firing.
func (m *Manager) Active() (active []*rules.Alert) {
	for _, rule := range m.rules.AlertingRules() {
		active = append(active, rule.ActiveAlerts()...)
	}
	if unwritable := m.own.alert.Load(); unwritable != nil {
		active = append(active, unwritable)
	}
	slices.SortFunc(active, func(a, b *rules.Alert) int { return labels.Compare(a.Labels, b.Labels) })
	return active
}

// load reloads the rule files. Unchanged groups keep running, and if any file is invalid, all the old groups do.
func (m *Manager) load() {
	files, err := m.o.ruleFiles()
	if err == nil {
		err = m.rules.Update(evaluationInterval, files, labels.FromStrings("fleet", m.o.Fleet), "", nil)
	}
	if err == nil {
		m.o.Metrics.loaded.Set(1)
		m.loadError = ""
		return
	}
	m.o.Metrics.loaded.Set(0)
	if err.Error() != m.loadError {
		m.loadError = err.Error()
		m.o.Log.Error().Err(err).Msg("keeping the rules as they were")
	}
}

func (m *Manager) storeOwnMetrics(ctx context.Context) {
	now := time.Now()
	err := m.own.store(m.o.Storage.Appender(ctx), now)
	if ctx.Err() == nil {
		m.notifier.add(m.own.alertOn(err, now)...)
	}
}
