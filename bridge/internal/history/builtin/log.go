package builtin

import (
	"context"
	"log/slog"

	"github.com/rs/zerolog"
)

// tsdbLog forwards the TSDB's log. The store logs what matters itself, so errors become warnings, and the rest debug lines.
type tsdbLog struct {
	log       zerolog.Logger
	noteError func(error)
}

func (l *tsdbLog) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}
func (l *tsdbLog) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l *tsdbLog) WithGroup(string) slog.Handler      { return l }

func (l *tsdbLog) Handle(_ context.Context, record slog.Record) error {
	level := zerolog.DebugLevel
	if record.Level >= slog.LevelError {
		level = zerolog.WarnLevel
	}
	line := l.log.WithLevel(level) //nolint:zerologlint // it is sent below
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok {
			l.noteError(err)
		}
		line.Stringer(attr.Key, attr.Value)
	}
	line.Msg("tsdb: " + record.Message)
	return nil
}
