package hw

import "time"

// A probe reads one thing into a snapshot of its own, which starts empty. It may block or panic, and is
// never called while an earlier call is running. Hardware that is absent gives no reading and no error.
// What it has written by the time of an error still counts.
type probe interface {
	read(h *host, s *snapshot) error
}

// A stopper is a probe that has something to end when the Reader closes.
type stopper interface{ stop() }

// A source is a probe that every Reader has.
type source struct {
	name     string
	every    time.Duration
	newProbe func() probe
}

// sources is everything that is read. Each file adds its own.
var sources []source

const eachSample time.Duration = 0

// register adds a source, whose probe starts as the zero T. One with a period runs before the others,
// and its readings stand until it gives new ones. The comment above the call is its row in the manual.
func register[T any, P interface {
	*T
	probe
}](name string, every time.Duration) {
	sources = append(sources, source{name, every, func() probe { return P(new(T)) }})
}

// A namedProbe is for one piece of hardware that a source has found, such as a mount or a sensor.
// It runs on every sample, and fails or hangs by itself.
type namedProbe struct {
	name  string
	probe probe
}
