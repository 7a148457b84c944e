package console

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
)

// These stand for a period with no start or no end. They are far enough from overflow for the engine to add an offset.
var (
	earliest = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
)

// timeParameter takes Unix seconds or RFC 3339.
func timeParameter(r *http.Request, name string, fallback time.Time) (time.Time, error) {
	text := r.FormValue(name)
	if text == "" {
		return fallback, nil
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(seconds) {
		seconds = min(max(seconds, float64(earliest.Unix())), float64(latest.Unix()))
		return time.UnixMilli(int64(math.Round(seconds * 1000))), nil
	}
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return t, badParameter(name, "use Unix seconds, or a time such as 2026-03-01T12:00:00Z, with %%2B for a plus")
	}
	return t, nil
}

func periodParameters(r *http.Request, startName, endName string) (start, end time.Time, err error) {
	if start, err = timeParameter(r, startName, earliest); err != nil {
		return start, end, err
	}
	if end, err = timeParameter(r, endName, latest); err == nil && end.Before(start) {
		err = badParameter(endName, "it is before %q", startName)
	}
	return start, end, err
}

// durationParameter takes seconds, or a duration as PromQL writes it.
func durationParameter(r *http.Request, name string, fallback time.Duration) (time.Duration, error) {
	text := r.FormValue(name)
	if text == "" && fallback > 0 {
		return fallback, nil
	}
	d, _ := model.ParseDuration(text)
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(seconds) < 9e9 {
		d = model.Duration(seconds * float64(time.Second))
	}
	if time.Duration(d) < time.Millisecond {
		return 0, badParameter(name, "use a number of seconds or a duration such as 5m, of at least 1ms")
	}
	return time.Duration(d), nil
}

// limitParameter treats 0 as no value, as Prometheus does.
func limitParameter(r *http.Request, fallback, maxLimit int) (int, error) {
	text := r.FormValue("limit")
	if text == "" || text == "0" {
		return fallback, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 0 {
		return 0, badParameter("limit", "use a whole number that is not negative")
	}
	return min(limit, maxLimit), nil
}

const truncated = "results truncated due to limit"

// truncateList truncates list to limit, and adds a warning if that drops anything.
func truncateList[T any](list []T, limit int, warnings []string) ([]T, []string) {
	if len(list) > limit {
		return list[:limit], append(warnings, truncated)
	}
	return orEmpty(list), warnings
}
