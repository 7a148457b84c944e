package hw

import "time"

// A collector reads one thing into a snapshot of its own, which starts empty. It may block or panic, and is
// never called while an earlier call is running. Hardware that is absent gives no reading and no error.
// What it has written by the time of an error still counts.
type collector interface {
	read(h *host, s *snapshot) error
}

// A stopper is a collector that has something to end when the Reader closes.
type stopper interface{ stop() }

// A source is a collector that is always registered, with its name and its period.
type source struct {
	name         string
	every        time.Duration
	newCollector func() collector
}

// sources is everything that is read. Each file adds its own.
var sources []source

const eachSample time.Duration = 0

// register adds a source, whose collector starts as the zero T. A source with a period runs before
// those of [eachSample], and its readings are reused until it gives new ones. The comment above
// the call becomes the source's row in the manual.
func register[T any, P interface {
	*T
	collector
}](name string, every time.Duration) {
	sources = append(sources, source{name, every, func() collector { return P(new(T)) }})
}

// A namedCollector is for one piece of hardware that a source has found, such as a mount or a sensor.
// It runs on every sample, and fails or hangs by itself.
type namedCollector struct {
	name      string
	collector collector
}
