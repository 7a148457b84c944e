package chart

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/protocol/availability"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func second(n int) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

func period(from, to int) availability.Period {
	return availability.Period{Start: second(from), End: second(to)}
}

// axis has 40 columns of ten seconds.
var axis = NewAxis(period(0, 400), 0)

func points(step int, value func(second int) float64) (all []availability.Point) {
	for at := 0; at < 400; at += step {
		if v := value(at); v >= 0 || math.IsNaN(v) {
			all = append(all, availability.Point{Millis: second(at).UnixMilli(), Value: v})
		}
	}
	return all
}

func draws(t *testing.T, lines []string, want string) {
	t.Helper()
	if got := strings.Join(lines, "\n"); got != want[1:] {
		t.Errorf("got\n%s\nwant%s", got, want)
	}
}

func TestAPeakShowsAndAGapIsBlank(t *testing.T) {
	p := NewPlot(axis, "cpu_usage_ratio", false)
	p.Add(points(1, func(at int) float64 {
		switch {
		case at == 55:
			return 1
		case at >= 100 && at < 150:
			return -1
		}
		return 0
	}))
	spans := []availability.Span{
		{Period: period(20, 100), State: availability.Online}, {Period: period(100, 150), State: availability.Lost},
		{Period: period(150, 301), State: availability.Online}, {Period: period(301, 302), State: availability.Stopped},
		{Period: period(302, 400), State: availability.Online},
	}
	draws(t, slices.Concat(p.Lines(), []string{axis.Online(spans), axis.Events([]availability.Event{{Time: second(150)}})}, axis.Times()), `
    100.0% ┤     █
           │     █
           │     █
           │     █
           │     █
      0.0% ┤▄▄▄▄▄█▄▄▄▄     ▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄
    online │··━━━━━━━━xxxxx━━━━━━━━━━━━━━━x━━━━━━━━━
    events │               ▲
           └┬───────────────┬───────────────┬───────
            00:00:00        00:02:40        00:05:20`)
}

func TestACounterIsARateAndSlowSamplesAreJoined(t *testing.T) {
	p := NewPlot(axis, "sent_bytes_total", true)
	p.Add(points(40, func(at int) float64 { return float64(2048 * ((at+160)%200 + 40)) }))
	draws(t, p.Lines(), `
   2.0 KiB ┤    ▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄`)
}

func TestOddValues(t *testing.T) {
	for want, values := range map[string][]float64{"no value": {math.NaN(), math.Inf(1)}, "1.8e+308": {-math.MaxFloat64, math.MaxFloat64}} {
		p := NewPlot(axis, "x", false)
		p.Add([]availability.Point{{Millis: epoch.UnixMilli(), Value: values[0]}, {Millis: second(400).UnixMilli(), Value: values[1]}})
		if got := p.Lines()[0]; !strings.Contains(got, want) {
			t.Errorf("%v gave %q", values, got)
		}
	}
}
