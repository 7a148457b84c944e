package gather

import (
	"context"
	"slices"
	"strings"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/internal/protocol/availability"
)

type availabilityList struct {
	period  view.Period
	devices []*availability.Device
}

// Availability implements [view.Source].
func (s *Source) Availability(ctx context.Context, filter view.AvailabilityFilter) (view.Availability, error) {
	list, missing := fromHistory(ctx, s, s.availabilityCache, cacheKey(filter.Range, ""), func(ctx context.Context) (availabilityList, error) {
		return s.readAvailability(ctx, s.request(filter.Range, ""))
	})
	snap := s.snapshot()
	v := view.Availability{Status: s.status(ctx, snap), Period: list.period, Missing: missing}
	for _, label := range snap.labels {
		v.LabelKeys = append(v.LabelKeys, label.Key)
	}
	devices := slices.DeleteFunc(slices.Clone(list.devices), func(d *availability.Device) bool {
		return slices.ContainsFunc(filter.Labels, func(pair string) bool {
			key, want, _ := strings.Cut(pair, "=")
			value, _ := d.Label(key)
			return value != want
		})
	})
	switch {
	case missing != "":
		v.Period = filter.Range.Period(v.Status.Now)
	case len(list.devices) == 0:
		v.Missing = "History has no availability of this fleet in this period. Choose a later or a longer one."
	case len(devices) == 0:
		v.Missing = "No device had such labels in this period."
	}
	var rows []view.AvailabilityRow
	for _, group := range availability.GroupBy(devices, filter.By) {
		rows = append(rows, availabilityRow(group))
	}
	v.Total = availabilityRow(availability.Group{Total: availability.Sum(devices...)})
	v.Rows, v.Paging = paged(rows, filter.Page)
	return v, nil
}

func (s *Source) readAvailability(ctx context.Context, r availability.Request) (list availabilityList, err error) {
	list.period = view.Period{From: r.Period.Start, To: r.Period.End}
	if list.devices, err = availability.Read(ctx, s.history, r); err != nil {
		return list, err
	}
	if err := availability.Describe(ctx, s.history, r, list.devices); err != nil {
		return list, err
	}
	_, err = availability.Explain(ctx, s.history, r, list.devices, 4*maxExplained)
	return list, err
}

func availabilityRow(g availability.Group) view.AvailabilityRow {
	row := view.AvailabilityRow{
		Name: g.Name, Devices: g.Devices, UpSeconds: g.Up, DownSeconds: g.Down, UnknownSeconds: g.Unknown, Outages: g.Outages, DownBy: map[string]float64{},
	}
	if ratio, known := g.Availability(); known {
		row.Ratio = &ratio
	}
	for cause, seconds := range g.By {
		row.DownBy[string(cause)] = seconds
	}
	return row
}
