package config

import (
	"io"
	"time"

	"github.com/rs/zerolog"
)

// Log says how a program logs.
type Log struct {
	Level, Format string
}

// Declare adds --log-level and --log-format.
func (l *Log) Declare(s *Set) {
	l.Level, l.Format = "info", "json"
	s.ChoiceVar(&l.Level, "log-level", []string{"debug", "info", "warn", "error"}, "the least `level` to log: debug, info, warn or error")
	s.ChoiceVar(&l.Format, "log-format", []string{"json", "text"}, "the log's `format`: json or text")
}

// Logger returns the program's logger. Both formats escape fields but not the
// message, so text from outside belongs in fields.
func (l Log) Logger(w io.Writer) zerolog.Logger {
	if l.Format == "text" {
		w = zerolog.ConsoleWriter{Out: w, NoColor: true, TimeFormat: time.DateTime}
	}
	level, _ := zerolog.ParseLevel(l.Level) // checked when it was set
	return zerolog.New(zerolog.SyncWriter(w)).Level(level).With().Timestamp().Logger()
}
