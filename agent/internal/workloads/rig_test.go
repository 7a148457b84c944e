package workloads

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/workloads/source"
	"github.com/outvane/outvane/topics"
)

// device has one workload, and is its own clock and source.
type device struct {
	*testing.T
	watcher  *Watcher
	config   Config
	now      time.Time
	uptime   time.Duration
	app      *source.Workload
	others   []source.Workload
	err      error
	hang     time.Duration
	result   Result
	readings topics.Readings
	events   []string
}

var noon = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

func (d *device) Now() time.Time           { return d.now }
func (d *device) Monotonic() time.Duration { return d.uptime }

func (d *device) List(ctx context.Context, _ source.Patterns) ([]source.Workload, error) {
	select {
	case <-time.After(d.hang):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if d.app == nil {
		return d.others, d.err
	}
	all := append([]source.Workload{*d.app}, d.others...)
	all[0].Restarts, d.app.Exits = new(*d.app.Restarts), nil
	return all, d.err
}

func run(t *testing.T, kind topics.WorkloadKind, test func(*device)) {
	synctest.Test(t, func(t *testing.T) {
		d := &device{T: t, now: noon, config: Config{ClearAfter: time.Minute, Units: []string{"*"}}}
		if kind == topics.ContainerWorkload {
			d.config.Units, d.config.Containers = nil, []string{"*"}
		}
		d.app = &source.Workload{Name: "app.service", State: topics.StateRunning, Restarts: new(int64)}
		d.startAgent()
		defer func() { d.watcher.Close() }()
		test(d)
	})
}

func (d *device) startAgent() {
	d.watcher = New(d, zerolog.Nop())
	d.watcher.units.source, d.watcher.containers.source = d, d
	d.watcher.Restore(d.result.Faults)
	d.read()
}

func (d *device) pass(span time.Duration) {
	synctest.Wait() // a source that answers late reads the clock
	d.now, d.uptime = d.now.Add(span), d.uptime+span
}

func (d *device) read() {
	d.readings = topics.Readings{}
	d.result = d.watcher.Read(d.Context(), d.config, &d.readings)
	for _, e := range d.result.Events {
		d.events = append(d.events, string(e.Type))
	}
}

// sample reads every ten seconds for a span.
func (d *device) sample(span time.Duration) {
	for range span / (10 * time.Second) {
		d.pass(10 * time.Second)
		d.read()
	}
}

func (d *device) exit(code int64, state string) {
	d.app.Exits, d.app.State = append(d.app.Exits, source.Exit{Time: d.now, Code: code, Clean: code == 0}), state
}

// restart ends the workload and starts it again, n times, each after a pause in which samples go on.
func (d *device) restart(n int, code int64, pause time.Duration) {
	for range n {
		d.sample(pause)
		d.pass(pause % (10 * time.Second))
		d.exit(code, topics.StateRunning)
		*d.app.Restarts++
	}
}

func (d *device) want(state string, faults ...string) {
	d.Helper()
	d.read()
	var got []string
	for _, f := range d.result.Faults {
		got = append(got, strings.NewReplacer("2026-05-01 ", "", " UTC", "").Replace(f.Detail(time.UTC)))
	}
	gotState := ""
	for _, u := range d.readings.Units {
		gotState = u.State
	}
	for _, c := range d.readings.Containers {
		gotState = c.State
	}
	if gotState != state || !slices.Equal(got, faults) {
		d.Errorf("at %s it is %q, with %q; want %q, with %q", d.now.Format(time.TimeOnly), gotState, got, state, faults)
	}
}
