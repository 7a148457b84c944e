package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// ErrDuration says how to write a duration.
var ErrDuration = errors.New("use a duration with a unit, as in 10s, 5m, 12h or 30d")

// ParseDuration is [time.ParseDuration] with Prometheus's longer units in front: y, w and d, as in 30d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.TrimSpace(text)
	if !strings.ContainsAny(rest, "ywd") {
		d, err := time.ParseDuration(rest)
		if err != nil {
			return 0, ErrDuration
		}
		return d, nil
	}
	var days float64
	for _, unit := range []struct {
		name string
		days float64
	}{{"y", 365}, {"w", 7}, {"d", 1}} {
		if number, after, found := strings.Cut(rest, unit.name); found {
			n, err := strconv.ParseFloat(number, 64)
			if err != nil || strings.Trim(number, "0123456789.") != "" {
				return 0, ErrDuration
			}
			days, rest = days+n*unit.days, after
		}
	}
	short, err := time.ParseDuration("0s" + rest)
	long := math.Round(days * day.Seconds() * 1000)
	if err != nil || long > float64((math.MaxInt64-short).Milliseconds()) {
		return 0, ErrDuration
	}
	return time.Duration(long)*time.Millisecond + short, nil
}

// FormatDuration writes two or more whole days as in 30d, and any other duration as [time.Duration.String] does.
func FormatDuration(d time.Duration) string {
	if d > day && d%day == 0 {
		return strconv.FormatInt(int64(d/day), 10) + "d"
	}
	return d.String()
}
