package cli

import (
	"errors"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/identity/enrolment"
)

const (
	oneDay  = 24 * time.Hour
	oneYear = 365 * oneDay
)

// lifetime is a flag for how long a certificate lasts.
type lifetime time.Duration

func (l *lifetime) Type() string { return "duration" }

func (l *lifetime) String() string {
	if *l == 0 {
		return "0" // so that the help shows no default
	}
	return config.FormatDuration(time.Duration(*l))
}

func (l *lifetime) Set(text string) error {
	d, err := config.ParseDuration(text)
	if err != nil || d < enrolment.MinLifetime || d > 100*oneYear {
		return errors.New("use a duration from 1m to 100y, such as 90s, 12h or 30d")
	}
	*l = lifetime(d)
	return nil
}

// expiryText formats an expiry date, with the time of day if it is within two days of now.
func expiryText(end time.Time) string {
	if time.Until(end).Abs() < 2*oneDay {
		return end.Local().Format(time.DateTime)
	}
	return end.Format(time.DateOnly)
}
