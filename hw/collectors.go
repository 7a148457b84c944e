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

// A registration has a collector's name, its period and its constructor.
type registration struct {
	name         string
	every        time.Duration
	newCollector func() collector
}

// registrations lists the registered collectors. Each file adds its own.
var registrations []registration

// eachSample is the period of a collector that runs for every sample.
const eachSample time.Duration = 0

// register adds a collector, which starts as the zero T. A collector with a period runs before
// those of [eachSample], and its readings are reused until it gives new ones. The comment above
// the call becomes its row in the manual.
func register[T any, P interface {
	*T
	collector
}](name string, every time.Duration) {
	registrations = append(registrations, registration{name, every, func() collector { return P(new(T)) }})
}

// A namedCollector is for one piece of hardware that a registered collector has found, such as a mount or a sensor.
// It runs on every sample, and if it fails or hangs, the others go on.
type namedCollector struct {
	name      string
	collector collector
}
