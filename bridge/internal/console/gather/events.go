package gather

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/bridge/internal/history/builtin"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// maxEvents is how many of a range's events the timeline has, the newest first.
const maxEvents = 5000

// The types of the events that the bridge derives from outages. Devices do not send them.
const wentOffline, cameOnline = "Offline", "Online"

type eventList struct {
	events    []view.Event
	truncated bool
}

// trim sorts the events, the newest first, and drops those past the limit.
func (l *eventList) trim(limit int) {
	slices.SortStableFunc(l.events, func(a, b view.Event) int { return cmp.Or(b.Time.Compare(a.Time), strings.Compare(a.Device, b.Device)) })
	if len(l.events) > limit {
		l.events, l.truncated = slices.Clone(l.events[:limit]), true
	}
}

// Events implements [view.Source].
func (s *Source) Events(ctx context.Context, filter view.EventsFilter) (view.Events, error) {
	waitCtx, cancel := context.WithTimeout(ctx, historyWait)
	defer cancel()
	list, missing := fromHistory(waitCtx, s, s.eventCache, cacheKey(filter.Range, filter.Device), func(ctx context.Context) (eventList, error) {
		r := s.request(filter.Range, filter.Device)
		devices, err := availability.Read(ctx, s.history, r)
		if err != nil {
			return eventList{}, err
		}
		return s.readEvents(ctx, r, devices, maxEvents)
	})
	alerts := s.alerts(ctx)
	v := view.Events{Status: s.status(ctx, s.snapshot()), Missing: missing, Truncated: list.truncated, AlertsMissing: alerts.missing}
	v.Alerts, v.MoreAlerts = first(slices.DeleteFunc(slices.Clone(alerts.alerts), func(a view.Alert) bool {
		return filter.Device != "" && a.Device != filter.Device
	}), view.PageSize)

	var picked []view.Event
	for _, e := range list.events {
		if len(v.Types) < view.PageSize && !slices.Contains(v.Types, e.Type) {
			v.Types = append(v.Types, e.Type)
		}
		if (filter.Type == "" || e.Type == filter.Type) && contains(filter.Search, e.Device, e.Message) {
			picked = append(picked, e)
		}
	}
	slices.Sort(v.Types)
	v.Events, v.Paging = paged(picked, filter.Page)
	return v, nil
}

// readEvents merges the devices' own events with the starts and ends of their outages.
func (s *Source) readEvents(ctx context.Context, r availability.Request, devices []*availability.Device, limit int) (list eventList, err error) {
	add := func(e view.Event) {
		if list.events = append(list.events, e); len(list.events) > 2*limit {
			list.trim(limit)
		}
	}
	for _, d := range devices {
		for _, o := range d.Outages {
			if o.Start.After(r.Period.Start) {
				add(view.Event{Time: o.Start, Device: d.Name, Type: wentOffline, Health: view.Bad, Message: "The bridge found it offline"})
			}
			if !o.Open {
				add(view.Event{Time: o.End, Device: d.Name, Type: cameOnline, Health: view.Good, Message: "Online again, after " + show.Duration(o.Down.Seconds())})
			}
		}
	}
	if s.o.Store != nil {
		q := builtin.EventQuery{Device: strings.Join(r.Devices, ""), From: r.Period.Start, To: r.Period.End, Limit: limit}
		var events []builtin.Event
		var more bool
		events, more, err = s.o.Store.Events(ctx, q)
		list.truncated = list.truncated || more
		for _, e := range events {
			add(eventOf(e.Device, &e.Event))
		}
	} else {
		selector := availability.Select(r.Fleet, devicePrefix+"event_timestamp_seconds").With("device", r.Devices...)
		err = availability.Raw(ctx, s.history, selector, r.Period, func(series availability.Series) error {
			for _, p := range series.Points {
				e := eventFromLabels(series.Labels)
				e.Time = p.Time()
				add(e)
			}
			return nil
		})
	}
	list.trim(limit)
	return list, err
}

func eventOf(device string, e *topics.Event) view.Event {
	v := view.Event{Time: e.Time, Device: device, Type: string(e.Type), Health: eventHealth(e.Type), Message: cmp.Or(e.Message, humanize(string(e.Type))), Details: e.Log}
	if c := e.Condition; c != nil {
		if v.Message = show.Event(e); c.Healthy() {
			v.Health = view.Good
		}
	}
	if len(e.Processes) > 0 {
		v.Details = append([]string{"Top processes then: " + topics.DescribeProcesses(e.Processes)}, e.Log...)
	}
	return v
}

// eventFromLabels rebuilds an event from a remote store's series. That has no message, and does not say which status of a condition is healthy.
func eventFromLabels(labels map[string]string) view.Event {
	kind := topics.EventType(labels["event"])
	v := view.Event{Device: labels["device"], Type: string(kind), Health: eventHealth(kind), Message: show.Join(": ", humanize(string(kind)), humanize(labels["reason"]))}
	if condition := labels["condition"]; condition != "" {
		v.Health, v.Message = view.Unknown, show.Join(": ", condition+" is "+strings.ToLower(labels["status"]), humanize(labels["reason"]))
	}
	return v
}

func eventHealth(kind topics.EventType) view.Health {
	switch kind {
	case topics.WorkloadFaultEnded:
		return view.Good
	case topics.WorkloadFailed, topics.BufferLoss:
		return view.Bad
	default:
		return view.Warning
	}
}
