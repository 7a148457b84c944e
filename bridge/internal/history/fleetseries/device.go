package fleetseries

import (
	"time"

	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

// device is what has been written of one device.
type device struct {
	labels []series.Label
	seen   time.Time

	written bool // since the recording began
	state   availability.State

	source infoSource
	info   gauges
}

func newDevice(fleetName, name string) *device {
	return &device{labels: series.NewLabels(series.Label{Name: "fleet", Value: fleetName}, series.Label{Name: "device", Value: name})}
}

func stateOf(l fleet.Liveness) availability.State {
	switch l {
	case fleet.Online:
		return availability.Online
	case fleet.Stopped:
		return availability.Stopped
	case fleet.Lost:
		return availability.Lost
	}
	return availability.Unjudged
}

func (d *device) point(m *series.Metric, more ...series.Label) series.Point {
	if len(more) == 0 {
		return series.Point{Metric: m, Labels: d.labels}
	}
	return series.Point{Metric: m, Labels: series.NewLabels(append(more, d.labels...)...)}
}

func (d *device) down(state availability.State) series.Point {
	return d.point(&downMetric, series.Label{Name: "reason", Value: state.Reason()})
}

func (d *device) writeState(b *batch, state availability.State) {
	changed := state != d.state || !d.written
	if !changed && !b.refresh {
		return
	}
	if changed || b.restate {
		b.change(d.point(&changeMetric), float64(state))
	}
	write := b.repeat
	if changed {
		write = b.change
	}
	switch {
	case state == availability.Online:
		write(d.point(&upMetric), 1)
	case state.Down():
		write(d.point(&upMetric), 0)
		write(d.down(state), 1)
	case changed: // also on the first write, since a bridge that was killed left its last value with no stale marker
		b.change(d.point(&upMetric), series.Stale())
	}
	if state != d.state && d.state.Down() {
		b.change(d.down(d.state), series.Stale())
	}
	d.state, d.written = state, true
}

func (d *device) writeInfo(b *batch, s infoSource) {
	if s == d.source {
		d.info.repeat(b)
		return
	}
	d.source = s
	d.info.set(b, d.infoPoints(s))
}

func (d *device) end(b *batch) {
	if d.state != availability.Unjudged {
		d.writeState(b, availability.Unjudged)
	}
	d.info.set(b, nil)
	d.source, d.written = infoSource{}, false
}
