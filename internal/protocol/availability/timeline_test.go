package availability

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func request(from, to int, devices ...string) Request {
	return Request{Fleet: "f", Devices: devices, Period: Period{second(from), second(to)}, Now: second(1e8)}
}

func read(t *testing.T, s *store, r Request) []*Device {
	t.Helper()
	devices, err := Read(t.Context(), s, r)
	if err != nil {
		t.Fatal(err)
	}
	return devices
}

func summary(devices []*Device) string {
	var lines []string
	for _, d := range devices {
		line := fmt.Sprintf("%s up %g down %g unknown %g", d.Name, d.Up.Seconds(), d.Down.Seconds(), d.Unknown.Seconds())
		for _, o := range d.Outages {
			line += fmt.Sprintf(" [%g %g open=%t]", o.Start.Sub(epoch).Seconds(), o.End.Sub(epoch).Seconds(), o.Open)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func TestTimeWithoutABridgeIsUnknown(t *testing.T) {
	s := newStore()
	s.record(100, 400) // and it is killed
	s.change("a", 110, Online)
	s.change("a", 300, Lost)
	s.change("retired", 110, Online)
	s.record(420, 1000)
	s.change("a", 420, Unjudged)
	s.change("a", 450, Lost)
	s.change("a", 500, Online)
	s.change("a", 700, Online) // restated
	s.change("a", 900, Stopped)
	s.put(UpMetric, "a", 600, 1)
	s.put(UpMetric, "retired", 360, 1)
	s.put(DownMetric, "a", 450, 1, "reason", "LinkLost")

	for want, r := range map[string]Request{
		"a up 590 down 250 unknown 360 [300 500 open=false] [900 1000 open=true]; retired up 290 down 0 unknown 910": request(0, 1200),
		"retired up 290 down 0 unknown 910":              request(0, 1200, "retired", `a"}|.*`),
		"a up 250 down 50 unknown 0 [900 950 open=true]": request(650, 950),
		"a up 0 down 20 unknown 0 [460 480 open=true]":   request(460, 480),
		"": request(1010, 2000),
	} {
		if got := summary(read(t, s, r)); got != want {
			t.Errorf("%v:\ngot  %s\nwant %s", r.Period, got, want)
		}
	}

	running := request(900, 1010, "a")
	running.Now = running.Period.End
	if got := read(t, s, running)[0]; got.Unknown != 0 {
		t.Errorf("%v is unknown under a bridge whose next point is not due", got.Unknown)
	}
}

func TestAMonthStaysWithinAStoresLimits(t *testing.T) {
	const devices, day = 200, 86400
	s := newStore()
	s.record(0, 30*day)
	for n := range devices {
		name := fmt.Sprint("pi-", n)
		s.change(name, 0, Online)
		for at := n + 1; at < 30*day; at += day {
			s.change(name, at, Lost)
			s.change(name, at+864, Online)
		}
	}
	s.maxPoints = 2000
	total := Sum(read(t, s, request(0, 30*day))...)
	if ratio, _ := total.Availability(); total.Outages != 30*devices || ratio != 0.99 || total.Unknown != 0 || total.By[CauseUnknown] != total.Down {
		t.Errorf("got %+v", total)
	}
	if s.queries.Load() > 200 {
		t.Errorf("it took %d queries", s.queries.Load())
	}
	s.maxPoints = 0
	if _, err := Read(t.Context(), s, request(0, 30*day)); !errors.Is(err, ErrOverLimit) {
		t.Errorf("a store that refuses every query gave %v", err)
	}
}

func TestDescribeGivesTheLastLabels(t *testing.T) {
	s := newStore()
	s.record(0, 5000)
	s.change("moved", 0, Online)
	s.put(InfoMetric, "moved", 4800, 1, "label_site", "oslo")
	s.put(InfoMetric, "moved", 4900, 1, "label_site", "rome", "label_topology_kubernetes_io_zone", "south")
	s.change("retired", 0, Online)
	s.put(InfoMetric, "retired", 60, 1, "label_site", "oslo")
	s.change("retired", 100, Unjudged)
	devices := read(t, s, request(0, 5000))
	if err := Describe(t.Context(), s, request(0, 5000), devices); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{"site": "rome/oslo", "device.outvane.dev/site": "rome/oslo", "topology.kubernetes.io/zone": "south/"} {
		moved, _ := devices[0].Label(key)
		if retired, _ := devices[1].Label(key); moved+"/"+retired != want {
			t.Errorf("%s is %s/%s, want %s", key, moved, retired, want)
		}
	}
}

func TestTotalsOfALargeFleetDoNotOverflow(t *testing.T) {
	devices := make([]*Device, 10_000)
	for i := range devices {
		devices[i] = &Device{Up: 300 * 24 * time.Hour, Down: 100 * 24 * time.Hour}
	}
	if ratio, known := Sum(devices...).Availability(); ratio != 0.75 || !known {
		t.Errorf("got %v", ratio)
	}
	if _, known := Sum(&Device{Unknown: time.Hour}).Availability(); known {
		t.Error("a device that was never judged has an availability")
	}
}
