package alerts

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/rules"
	"github.com/prometheus/prometheus/storage"
)

// unwritableFor is how long writes must fail before the alert fires. It is well within the five minutes after which rules stop seeing the last points.
const unwritableFor = time.Minute

// ownMetrics stores the bridge's metrics as a scrape of the job outvane-bridge would.
type ownMetrics struct {
	gatherer prometheus.Gatherer
	fleet    string
	// stored are the series of the last scrape, by hash.
	stored map[uint64]labels.Labels

	failingSince time.Time
	alert        atomic.Pointer[rules.Alert] // nil unless the store has been failing
}

func (o *ownMetrics) store(to storage.Appender, now time.Time) error {
	families, _ := o.gatherer.Gather() // one collector's error leaves the others' metrics
	samples, _ := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families...)
	stored, builder := make(map[uint64]labels.Labels, len(samples)), labels.NewBuilder(labels.EmptyLabels())
	for _, sample := range samples {
		builder.Reset(labels.FromStrings("fleet", o.fleet, "job", "outvane-bridge"))
		for name, text := range sample.Metric {
			builder.Set(string(name), string(text))
		}
		series := builder.Labels()
		stored[series.Hash()] = series
		if _, err := to.Append(0, series, now.UnixMilli(), float64(sample.Value)); err != nil {
			return errors.Join(err, to.Rollback())
		}
	}
	for hash, series := range o.stored {
		if _, still := stored[hash]; still {
			continue
		}
		if _, err := to.Append(0, series, now.UnixMilli(), math.Float64frombits(value.StaleNaN)); err != nil {
			return errors.Join(err, to.Rollback())
		}
	}
	if err := to.Commit(); err != nil {
		return err
	}
	o.stored = stored
	return nil
}

// alertOn returns the alert to send, if any, after a write that gave err. No rule can
// tell that the store takes no writes, since the metric that says so is not stored either.
func (o *ownMetrics) alertOn(err error, now time.Time) []*rules.Alert {
	if err == nil {
		o.failingSince = time.Time{}
		if firing := o.alert.Swap(nil); firing != nil {
			resolved := *firing
			resolved.ResolvedAt = now
			return []*rules.Alert{&resolved}
		}
		return nil
	}
	if o.failingSince.IsZero() {
		o.failingSince = now
	}
	if now.Sub(o.failingSince) < unwritableFor {
		return nil
	}
	alert := &rules.Alert{
		State:       rules.StateFiring,
		Labels:      labels.FromStrings(labels.AlertName, "OutvaneHistoryUnwritable", "fleet", o.fleet, "severity", "critical"),
		Annotations: labels.FromStrings("summary", "The bridge of the fleet "+o.fleet+" cannot write its history, so records wait on the devices and other alerts are out of date: "+err.Error()),
		ActiveAt:    o.failingSince, FiredAt: o.failingSince.Add(unwritableFor), ValidUntil: now.Add(4 * resendDelay),
	}
	o.alert.Store(alert)
	return []*rules.Alert{alert}
}
