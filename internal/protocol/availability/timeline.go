package availability

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/outvane/outvane/internal/times"
)

// Request says what to work out.
type Request struct {
	Fleet string
	// Devices is empty for all of the fleet.
	Devices []string
	Period  Period
	Now     time.Time
}

// Device is one device's availability over a period. Up, Down and Unknown add up to the period's length.
type Device struct {
	Name              string
	Up, Down, Unknown time.Duration
	// Spans are the times in which its state was known, oldest first.
	Spans   []Span
	Outages []Outage
	// Info holds the labels of [InfoMetric] as they last were in the period, once [Describe] has read them.
	Info map[string]string
}

// Span is a time in which a device's state did not change.
type Span struct {
	Period
	State State
}

// Outage lasts from when a device was found offline until it was last known to be offline.
// A time in which its state was unknown does not split the outage.
type Outage struct {
	Period
	// Down is the outage's length without the time in which the state was unknown.
	Down time.Duration
	// Open says that the device was not seen again within the period.
	Open bool
	// By divides Down among the causes, and Evidence lists the device's own events, as in
	// "Rebooted: PowerLoss". Both are nil until [Explain] has looked at the outage.
	By       map[Cause]time.Duration
	Evidence []string

	spans []Span
}

// Read returns each device that the bridge knew in the period, sorted by name.
func Read(ctx context.Context, q Querier, r Request) ([]*Device, error) {
	recordings, err := readRecordings(ctx, q, r)
	if err != nil || len(recordings) == 0 {
		return nil, err
	}
	covered := Period{recordings[0].Start, slices.MaxFunc(recordings, func(a, b recording) int { return a.End.Compare(b.End) }).End}.Within(r.Period)
	if covered.End.Before(covered.Start) {
		return nil, nil
	}
	changes, err := readStates(ctx, q, r, covered.Start, recordings[max(0, recordingAt(recordings, covered.Start))].since)
	if err != nil {
		return nil, err
	}
	covered.Start = covered.Start.Add(-time.Millisecond)
	err = Raw(ctx, q, Select(r.Fleet, ChangeMetric).With("device", r.Devices...), covered, func(s Series) error {
		changes[s.Labels["device"]] = append(changes[s.Labels["device"]], s.Points...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	var devices []*Device
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		devices = append(devices, newDevice(name, spansOf(changes[name], recordings, r.Period), r.Period))
	}
	return devices, nil
}

// A recording is a period in which a bridge wrote every change. At its start, every device is Unjudged.
type recording struct {
	Period         // as far as it was read
	since  float64 // when it began, in Unix time
}

// recordingAt returns the index of the last recording that starts no later than a time, or -1.
func recordingAt(recordings []recording, at time.Time) int {
	return sort.Search(len(recordings), func(n int) bool { return recordings[n].Start.After(at) }) - 1
}

// readRecordings returns the recordings in and around the period, sorted by their start.
func readRecordings(ctx context.Context, q Querier, r Request) ([]recording, error) {
	bySince := map[float64]recording{}
	around := Period{r.Period.Start.Add(-4 * RecordingPeriod), r.Period.End.Add(4 * RecordingPeriod)}
	err := Raw(ctx, q, Select(r.Fleet, RecordingMetric), around, func(s Series) error {
		for _, p := range s.Points {
			seen, found := bySince[p.Value]
			if !found || p.Time().Before(seen.Start) {
				seen.Start = p.Time()
			}
			seen.End, seen.since = times.Later(seen.End, p.Time()), p.Value
			bySince[p.Value] = seen
		}
		return nil
	})
	recordings := slices.SortedFunc(maps.Values(bySince), func(a, b recording) int { return a.Start.Compare(b.Start) })
	// The newest is still going on, unless its next point is overdue.
	if n := len(recordings) - 1; n >= 0 && r.Now.Sub(recordings[n].End) < RecordingPeriod*3/2 {
		recordings[n].End = times.Later(recordings[n].End, r.Now)
	}
	return recordings, err
}

// readStates returns each device's state at one time, as the first of its changes. It ignores points before
// since, a Unix time, because a bridge that was killed leaves its last points with no stale marker.
func readStates(ctx context.Context, q Querier, r Request, at time.Time, since float64) (map[string][]Point, error) {
	states := map[string][]Point{}
	for _, state := range []State{Stopped, Lost, Online} {
		selector := Select(r.Fleet, UpMetric)
		if state.Down() {
			selector = Select(r.Fleet, DownMetric).With("reason", state.Reason())
		}
		text := selector.With("device", r.Devices...).String()
		found, err := q.Query(ctx, fmt.Sprintf("%s == 1 and timestamp(%[1]s) >= %.0f", text, since), at)
		if err != nil {
			return nil, err
		}
		for _, s := range found {
			states[s.Labels["device"]] = []Point{{at.UnixMilli(), float64(state)}}
		}
	}
	return states, nil
}

// spansOf lets each state last until the next change, or until the end of its recording.
func spansOf(changes []Point, recordings []recording, period Period) (spans []Span) {
	slices.SortStableFunc(changes, func(a, b Point) int { return cmp.Compare(a.Millis, b.Millis) })
	for i, change := range changes {
		state, start := State(change.Value), change.Time()
		n := recordingAt(recordings, start)
		if n < 0 || state != Online && !state.Down() {
			continue
		}
		p := Period{start, recordings[n].End}.Within(period)
		if i+1 < len(changes) {
			p = p.Within(Period{start, changes[i+1].Time()})
		}
		switch last := len(spans) - 1; {
		case p.Duration() == 0:
		case last >= 0 && spans[last].State == state && spans[last].End.Equal(p.Start):
			spans[last].End = p.End
		default:
			spans = append(spans, Span{p, state})
		}
	}
	return spans
}

func newDevice(name string, spans []Span, period Period) *Device {
	d := &Device{Name: name, Spans: spans}
	for i := 0; i < len(spans); {
		if spans[i].State == Online {
			d.Up += spans[i].Duration()
			i++
			continue
		}
		first, o := i, Outage{Period: spans[i].Period}
		for ; i < len(spans) && spans[i].State.Down(); i++ {
			o.End, o.Down = spans[i].End, o.Down+spans[i].Duration()
		}
		o.Open, o.spans = i == len(spans), spans[first:i]
		d.Down, d.Outages = d.Down+o.Down, append(d.Outages, o)
	}
	d.Unknown = period.Duration() - d.Up - d.Down
	return d
}
