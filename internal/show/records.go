package show

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/outvane/outvane/topics"
)

// Usage sums up one sample. A reading that the device lacks is NaN.
type Usage struct {
	// CPU, Memory, Disk and GPU are percentages: of the fullest writable file system, and the busiest GPU.
	CPU, Memory, Disk, GPU float32
	// Celsius is that of the hottest sensor.
	Celsius float32
	Pending float32
}

// NoUsage returns a Usage with no readings.
func NoUsage() Usage {
	none := float32(math.NaN())
	return Usage{none, none, none, none, none, none}
}

// UsageOf sums up a sample.
func UsageOf(s *topics.Sample) Usage {
	u := NoUsage()
	raise := func(highest *float32, value float64) {
		if !(*highest >= float32(value)) && math.Abs(value) < 1000 {
			*highest = float32(value)
		}
	}
	if s.CPU != nil {
		raise(&u.CPU, s.CPU.UsagePercent)
	}
	if m := s.Memory; m != nil {
		raise(&u.Memory, 100-100*float64(m.AvailableBytes)/float64(m.TotalBytes))
	}
	for _, fs := range s.Filesystems {
		if !fs.ReadOnly {
			raise(&u.Disk, fullness(fs))
		}
	}
	for _, sensor := range s.Temperatures {
		raise(&u.Celsius, sensor.Celsius)
	}
	for _, gpu := range s.GPUs {
		if gpu.UsagePercent != nil {
			raise(&u.GPU, *gpu.UsagePercent)
		}
		if gpu.Celsius != nil {
			raise(&u.Celsius, *gpu.Celsius)
		}
	}
	u.Pending = float32(s.Buffer.Pending)
	return u
}

// fullness is the percentage that df gives.
func fullness(fs topics.Filesystem) float64 {
	return math.Ceil(100 * float64(fs.UsedBytes) / (float64(fs.UsedBytes) + float64(fs.AvailableBytes)))
}

// Parts returns a text for each reading, which is empty for one that is missing.
func (u Usage) Parts() []string {
	part := func(format string, value float32) string {
		if math.IsNaN(float64(value)) {
			return ""
		}
		return fmt.Sprintf(format, value)
	}
	return []string{part("CPU %.0f%%", u.CPU), part("memory %.0f%%", u.Memory), part("disk %.0f%%", u.Disk), part("%.0f°C", u.Celsius), part("GPU %.0f%%", u.GPU)}
}

// Event says in a line what happened.
func Event(e *topics.Event) string {
	if c := e.Condition; c != nil {
		return Join(": ", fmt.Sprintf("%s is %s", c.Type, strings.ToLower(c.Value())), cmp.Or(c.Message, e.Message, c.Reason))
	}
	return Join(": ", string(e.Type), e.Message)
}
