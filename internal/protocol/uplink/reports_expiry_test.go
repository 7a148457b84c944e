package uplink

import (
	"fmt"
	"testing"
	"time"
)

// countingClock counts its readings. Each look at a report's age takes one.
type countingClock struct {
	Clock
	readings int
}

func (c *countingClock) Monotonic() time.Duration {
	c.readings++
	return c.Clock.Monotonic()
}

func TestATickDoesNotLookAtEveryReport(t *testing.T) {
	readings := func(reports int) int {
		clock := &countingClock{}
		r := newRig(t, func(o *Options) { clock.Clock, o.Clock = o.Clock, clock })
		for i := range reports {
			r.must(r.report(fmt.Sprint("j", i), measuring(1)))
		}
		r.Tick()
		clock.readings = 0
		r.Tick()
		return clock.readings
	}
	equal(t, "readings of the clock among 50 reports", readings(50), readings(5))
}
