package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/show"
)

func TestPeriodsAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2030, 3, 31, 12, 0, 0, 0, time.FixedZone("CET", 3600))
	for f, want := range map[periodFlags]string{
		{since: time.Hour}:                     "2030-03-31 11:00:00 to 2030-03-31 12:00:00 CET",
		{since: time.Hour, to: "2030-3-1"}:     "2030-02-28 23:00:00 to 2030-03-01 00:00:00",
		{month: "last"}:                        "2030-02-01 00:00:00 to 2030-03-01 00:00:00",
		{month: "this"}:                        "2030-03-01 00:00:00 to 2030-03-31 12:00:00",
		{month: "2030-03"}:                     "2030-03-01 00:00:00 to 2030-03-31 12:00:00",
		{from: " 2030-03-02 14:30 "}:           "2030-03-02 14:30:00 to 2030-03-31 12:00:00",
		{from: "2030-03-02t14:30:00z"}:         "2030-03-02 15:30:00 to",
		{month: "March"}:                       "--month: use last",
		{from: "02/03/2030"}:                   "--from: use a time such as",
		{from: "2030-03-02", to: "2030-03-01"}: "the period is empty",
		{month: "2030-04"}:                     "the period is empty",
		{since: -time.Hour}:                    "the period is empty",
		{from: "0203-03-02"}:                   "too far",
	} {
		p, err := f.resolve(now)
		got := describePeriod(p)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%+v gave %q, want %q", f, got, want)
		}
	}
}

func TestUptimeByLabel(t *testing.T) {
	const month = 30 * 24 * time.Hour
	blip := availability.Outage{Down: time.Second, By: map[availability.Cause]time.Duration{availability.BoxOff: time.Second}}
	listing := uptimeListing([]*availability.Device{
		{Name: "a", Up: month, Info: map[string]string{"label_site": "=oslo"}},
		{Name: "b", Up: month - time.Hour - time.Second, Down: time.Second, Unknown: time.Hour, Outages: []availability.Outage{blip}, Info: map[string]string{"label_site": "=oslo"}},
		{Name: "c", Up: month, Info: map[string]string{"label_site": "rome"}},
		{Name: "d", Unknown: month},
	}, "site")
	for format, want := range map[string]string{
		show.AsTable: `SITE   DEVICES  AVAILABILITY  UP      DOWN  UNKNOWN  OUTAGES  LINK DOWN  BOX OFF  AGENT STOPPED  UNEXPLAINED
-      1        -             0       0     30d00h   0        0          0        0              0
=oslo  2        99.999%       59d22h  1s    1h00m    1        0          1s       0              0
rome   1        100.000%      30d00h  0     0        0        0          0        0              0
`,
		show.AsCSV: "\n,1,,0,0,2592000,0,0,0,0,0\n'=oslo,2,0.9999998",
	} {
		var out strings.Builder
		if err := listing.Write(&out, format); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("got %v and\n%s\nwant\n%s", err, &out, want)
		}
	}
}
