package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/availability"
)

// maxPeriod bounds how many queries one command makes, since each query covers at most a day.
const maxPeriod = 3660 * 24 * time.Hour

// periodFlags say which time a command is about.
type periodFlags struct {
	since           time.Duration
	from, to, month string
}

func declarePeriod(cmd *cobra.Command, since time.Duration) *periodFlags {
	f := &periodFlags{}
	cmd.Flags().DurationVar(&f.since, "since", since, "the `duration` to look back, such as 6h or 7d")
	cmd.Flags().StringVar(&f.from, "from", "", "the `time` to start at, such as 2026-03-01 or \"2026-03-01 14:30\"")
	cmd.Flags().StringVar(&f.to, "to", "", "the `time` to end at; a date means its start")
	cmd.Flags().StringVar(&f.month, "month", "", "a calendar `month`: last, this, or one such as 2026-03")
	cmd.MarkFlagsMutuallyExclusive("since", "from", "month")
	cmd.MarkFlagsMutuallyExclusive("to", "month")
	return f
}

// resolve reads times in now's zone, and ends the period no later than now.
func (f *periodFlags) resolve(now time.Time) (p availability.Period, err error) {
	now = now.Truncate(time.Millisecond)
	p.End = now
	if f.to != "" {
		if p.End, err = parseTime(f.to, now.Location()); err != nil {
			return p, fmt.Errorf("--to: %w", err)
		}
	}
	switch thisMonth := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, now.Location()); {
	case f.month == "this":
		p.Start = thisMonth
	case f.month == "last":
		p = availability.Period{Start: thisMonth.AddDate(0, -1, 0), End: thisMonth}
	case f.month != "":
		if p.Start, err = time.ParseInLocation("2006-1", strings.TrimSpace(f.month), now.Location()); err != nil {
			return p, errors.New("--month: use last, this, or a month such as 2026-03")
		}
		p.End = p.Start.AddDate(0, 1, 0)
	case f.from != "":
		if p.Start, err = parseTime(f.from, now.Location()); err != nil {
			return p, fmt.Errorf("--from: %w", err)
		}
	default:
		p.Start = p.End.Add(-f.since)
	}
	switch p = p.Within(availability.Period{Start: p.Start, End: now}); {
	case p.Duration() < time.Second:
		return p, errors.New("the period is empty: it must start at least a second before it ends, and before now")
	case p.Duration() > maxPeriod || !input.PlausibleTime(p.End):
		return p, errors.New("the period goes back too far: it may be ten years long, and must end after 2020")
	}
	return p, nil
}

func parseTime(text string, zone *time.Location) (time.Time, error) {
	text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{"2006-1-2", "2006-1-2T15:04", "2006-1-2T15:04:05", "2006-1-2T15:04Z07:00", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t.In(zone).Truncate(time.Millisecond), nil
		}
	}
	return time.Time{}, errors.New(`use a time such as 2026-03-01, "2026-03-01 14:30" or 2026-03-01T14:30:00Z`)
}

func describePeriod(p availability.Period) string {
	return p.Start.Format(time.DateTime) + " to " + p.End.Format(time.DateTime+" MST")
}
