package config

import (
	"io"
	"sync/atomic"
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

// Level is a log level that can change while its loggers are in use.
type Level struct{ least atomic.Int32 }

// Set takes the level of l.
func (v *Level) Set(l Log) {
	level, _ := zerolog.ParseLevel(l.Level) // checked when it was set
	v.least.Store(int32(level))
}

// Logger is [Log.Logger] with a level that follows v.
func (v *Level) Logger(l Log, w io.Writer) zerolog.Logger {
	v.Set(l)
	return l.Logger(w).Level(zerolog.DebugLevel).Sample(v)
}

// Sample implements [zerolog.Sampler], which is asked before an entry is built.
func (v *Level) Sample(level zerolog.Level) bool { return int32(level) >= v.least.Load() }
