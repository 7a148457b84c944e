package bridge

import (
	"context"

	"github.com/prometheus/prometheus/rules"

	"github.com/outvane/outvane/bridge/internal/history/alerts"
)

// newAlerts returns nil without the built-in store.
func (b *bridge) newAlerts(ctx context.Context) *alerts.Manager {
	if b.store == nil {
		return nil
	}
	return alerts.New(ctx, alerts.Options{
		Config: b.settings.alerts, Fleet: b.settings.fleet, Storage: b.store.ForRules(), Engine: b.store.Engine(), Gatherer: b.registry, Metrics: b.alertMetrics, Log: b.log,
	})
}

// activeAlerts returns false if this bridge evaluates no rules at the moment.
func (b *bridge) activeAlerts() ([]*rules.Alert, bool) {
	t := b.term.Load()
	if t == nil || t.alerts == nil {
		return nil, false
	}
	return t.alerts.Active(), true
}
