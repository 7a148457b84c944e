package view

import (
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Range is a span of time as a URL gives it: range=6h, range=7d or range=2026-11 (a month, in UTC), or else from and to.
type Range struct {
	// Name is empty if From and To are set.
	Name     string
	From, To time.Time
}

// The range of each page whose URL names none.
var (
	DeviceRange       = Range{Name: "6h"}
	EventsRange       = Range{Name: "24h"}
	AvailabilityRange = Range{Name: "7d"}
)

const (
	minRange = time.Minute
	maxRange = 400 * 24 * time.Hour
	// MonthLayout is how a range names a month.
	MonthLayout = "2006-01"
)

// ParseRange reads the parameters range, from and to.
func ParseRange(q url.Values, fallback Range) (Range, error) {
	if name := strings.TrimSpace(q.Get("range")); name != "" {
		_, notMonth := time.Parse(MonthLayout, name)
		if d := length(name); notMonth != nil && (d < minRange || d > maxRange) {
			return fallback, &ParameterError{"range", "write a length from 1m to 400d, such as 6h, or a month such as 2026-11"}
		}
		return Range{Name: name}, nil
	}
	if q.Get("from") == "" && q.Get("to") == "" {
		return fallback, nil
	}
	var ends [2]time.Time
	for i, name := range []string{"from", "to"} {
		var err error
		// A plus sign that was typed into a URL arrives as a space.
		if ends[i], err = time.Parse(time.RFC3339, strings.ReplaceAll(q.Get(name), " ", "+")); err != nil {
			return fallback, &ParameterError{name, "write a time such as 2026-11-30T08:00:00Z"}
		}
	}
	if d := ends[1].Sub(ends[0]); d < minRange || d > maxRange {
		return fallback, &ParameterError{"to", "must be from a minute to 400 days after from"}
	}
	return Range{From: ends[0], To: ends[1]}, nil
}

// length parses a duration such as 6h or 7d. It returns zero for anything else.
func length(name string) time.Duration {
	if days, ok := strings.CutSuffix(name, "d"); ok {
		n, _ := strconv.ParseUint(days, 10, 16)
		return time.Duration(n) * 24 * time.Hour
	}
	d, _ := time.ParseDuration(name)
	return d
}

// Period returns the range's ends, neither of which is after now.
func (r Range) Period(now time.Time) Period {
	p := Period{r.From, r.To}
	if month, err := time.Parse(MonthLayout, r.Name); err == nil {
		p = Period{month, month.AddDate(0, 1, 0)}
	} else if r.Name != "" {
		p = Period{now.Add(-length(r.Name)), now}
	}
	if p.To.After(now) {
		p.To = now
	}
	if p.From.After(now) {
		p.From = now
	}
	return p
}

func (r Range) addTo(q url.Values, fallback Range) url.Values {
	switch {
	case r == fallback:
	case r.Name != "":
		q.Set("range", r.Name)
	case !r.From.IsZero():
		q.Set("from", r.From.UTC().Format(time.RFC3339))
		q.Set("to", r.To.UTC().Format(time.RFC3339))
	}
	return q
}
