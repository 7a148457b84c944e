package gather

import (
	"cmp"
	"context"
	"slices"

	"github.com/outvane/outvane/bridge/internal/console/view"
)

// Fleet implements [view.Source].
func (s *Source) Fleet(ctx context.Context, filter view.FleetFilter) (view.Fleet, error) {
	snap := s.snapshot()
	v := view.Fleet{Status: s.status(ctx, snap), Totals: snap.totals, Labels: snap.labels, Devices: []view.DeviceRow{}}
	alerts := s.alerts(ctx)
	v.AlertsMissing = alerts.missing
	for _, o := range snap.objects {
		if o.row.Health == view.Unknown && o.Goal != "" {
			v.UnknownObjects++
		}
	}
	attention := slices.Concat(statusAttention(v.Status), snap.attention, alertAttention(alerts, snap), waitingAttention(snap))
	slices.SortStableFunc(attention, func(a, b view.Attention) int { return severity(a.Health) - severity(b.Health) })
	v.Attention, v.MoreAttention = first(attention, view.MaxAttention)

	var page []*device
	page, v.Paging = view.Paged(pick(snap.devices, filter), filter.Page)
	for _, d := range page {
		v.Devices = append(v.Devices, d.DeviceRow)
	}
	return v, nil
}

// pick filters and sorts devices. It expects them sorted by name.
func pick(all []*device, filter view.FleetFilter) (picked []*device) {
	for _, d := range all {
		if (filter.State == "" || d.State == filter.State) && view.HasLabels(d.Labels, filter.Labels) && d.matches(filter.Search) {
			picked = append(picked, d)
		}
	}
	if filter.Sort == view.SortName {
		if filter.Reverse {
			slices.Reverse(picked)
		}
		return picked
	}
	slices.SortStableFunc(picked, func(a, b *device) int {
		x, xKnown := a.rank(filter.Sort)
		y, yKnown := b.rank(filter.Sort)
		switch {
		case xKnown != yKnown && xKnown:
			return -1
		case xKnown != yKnown:
			return 1
		case filter.Reverse:
			return cmp.Compare(x, y)
		}
		return cmp.Compare(y, x)
	})
	return picked
}

func (d *device) matches(search string) bool {
	if contains(search, d.Name, d.Reason, d.cause) {
		return true
	}
	for key, value := range d.Labels {
		if contains(search, key+"="+value) {
			return true
		}
	}
	return false
}

// rank is greatest for the device that comes first.
func (d *device) rank(order view.Sort) (value float64, known bool) {
	var reading *float64
	switch order {
	case view.SortCPU:
		reading = d.CPUPercent
	case view.SortMemory:
		reading = d.MemoryPercent
	case view.SortDisk:
		reading = d.DiskPercent
	case view.SortTemperature:
		reading = d.Celsius
	case view.SortBacklog:
		if d.Backlog != nil {
			reading = new(float64(*d.Backlog))
		}
	case view.SortSeen:
		return -float64(d.LastSeen.UnixMilli()), !d.LastSeen.IsZero()
	default:
		return -float64(slices.Index(view.DeviceStates, d.State)), true
	}
	if reading == nil {
		return 0, false
	}
	return *reading, true
}
