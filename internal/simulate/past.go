package simulate

import (
	"time"

	"github.com/outvane/outvane/topics"
)

// Past returns a function that makes up a sample, for any time, of the fleet's device with the given index.
// They have the series that the device will have once it runs.
func Past(device int) func(at time.Time) *topics.Sample {
	hardware, made := newHardware(Boards[device%len(Boards)]), uint64(0)
	return func(at time.Time) *topics.Sample {
		s := hardware.sample()
		s.Stamp = topics.Stamp{RunID: "past", Seq: made + 1, Time: at}
		s.Buffer = topics.BufferCounts{Produced: made, Acked: made}
		made++
		return &s
	}
}
