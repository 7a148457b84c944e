package availability

import (
	"context"
	"maps"
	"slices"
	"time"
)

// maxNames bounds the devices that one query names. With more, the query selects the whole fleet.
const maxNames = 100

// Describe sets each device's Info, from the last moment of the period at which it was judged.
func Describe(ctx context.Context, q Querier, r Request, devices []*Device) error {
	byLast := map[int64][]*Device{}
	for _, d := range devices {
		last := r.Period.End
		if len(d.Spans) > 0 {
			last = d.Spans[len(d.Spans)-1].End.Add(-time.Millisecond)
		}
		byLast[last.UnixMilli()] = append(byLast[last.UnixMilli()], d)
	}
	for _, last := range slices.Sorted(maps.Keys(byLast)) {
		if err := describeAt(ctx, q, r.Fleet, byLast[last], time.UnixMilli(last)); err != nil {
			return err
		}
	}
	return nil
}

func describeAt(ctx context.Context, q Querier, fleet string, devices []*Device, at time.Time) error {
	wanted := map[string]*Device{}
	for _, d := range devices {
		wanted[d.Name] = d
	}
	selector := Select(fleet, InfoMetric)
	if len(devices) <= maxNames {
		selector = selector.With("device", slices.Sorted(maps.Keys(wanted))...)
	}
	// A bridge that was killed leaves a device's old labels without a stale marker, so the newer ones must win.
	found, err := q.Query(ctx, "timestamp("+selector.String()+")", at)
	newest := map[*Device]float64{}
	for _, s := range found {
		if d := wanted[s.Labels["device"]]; d != nil && len(s.Points) > 0 && s.Points[0].Value > newest[d] {
			d.Info, newest[d] = s.Labels, s.Points[0].Value
		}
	}
	return err
}

// Label returns the value of one of the device's labels, by its key.
func (d *Device) Label(key string) (value string, found bool) {
	if value, found = d.Info[FullLabelName(key)]; !found {
		value, found = d.Info[LabelName(key)]
	}
	return value, found
}
