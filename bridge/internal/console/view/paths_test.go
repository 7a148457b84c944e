package view

import (
	"net/url"
	"reflect"
	"testing"
	"time"
)

func readsBack[F interface{ Path() string }](t *testing.T, parse func(url.Values) (F, error), want F) {
	t.Helper()
	u, err := url.Parse(want.Path())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := parse(u.Query()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s gives %+v, %v", u, got, err)
	}
}

func TestAViewsAddressGivesTheSameView(t *testing.T) {
	const text = "a&b=c #+%é"
	from := time.Date(2026, 11, 30, 8, 0, 0, 0, time.UTC)
	readsBack(t, ParseFleetFilter, FleetFilter{Page: 1})
	readsBack(t, ParseFleetFilter, FleetFilter{Search: text, State: NotReady, Labels: []string{"site=" + text, "spare="}, Sort: SortCPU, Reverse: true, Page: 3})
	readsBack(t, ParseObjectsFilter, ObjectsFilter{Search: text, Kind: "job", Page: 2})
	readsBack(t, ParseEventsFilter, EventsFilter{Search: text, Device: "pi-7", Type: "Rebooted", Range: Range{From: from, To: from.Add(time.Hour)}, Page: 2})
	readsBack(t, ParseAvailabilityFilter, AvailabilityFilter{By: "site", Labels: []string{"role=till"}, Range: Range{Name: "2026-11"}, Page: 1})
	readsBack(t, ParseAvailabilityFilter, AvailabilityFilter{Range: AvailabilityRange, Page: 1})
}

func TestARangeIsBoundedAndNeverReachesPastNow(t *testing.T) {
	now := time.Date(2026, 11, 30, 8, 0, 0, 0, time.UTC)
	for query, want := range map[string]time.Duration{
		"range=90m": 90 * time.Minute, "range=7d": 7 * 24 * time.Hour, "range=2026-11": (29*24 + 8) * time.Hour, "range=2027-01": 0,
		"from=2026-11-30T08:00:00+01:00&to=2026-12-01T00:00:00Z": time.Hour,
	} {
		q, _ := url.ParseQuery(query)
		r, err := ParseRange(q, DeviceRange)
		if p := r.Period(now); err != nil || p.To.Sub(p.From) != want || p.To.After(now) {
			t.Errorf("%s gives %v, %v", query, p, err)
		}
	}
	for _, query := range []string{"range=-1h", "range=401d", "range=213504d", "range=5", "to=2026-11-30T08:00:00Z", "from=2026-11-30T08:00:00Z&to=2026-11-29T08:00:00Z"} {
		q, _ := url.ParseQuery(query)
		if r, err := ParseRange(q, DeviceRange); err == nil {
			t.Errorf("%s gives %v", query, r)
		}
	}
}
