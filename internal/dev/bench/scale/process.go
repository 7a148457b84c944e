package scale

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// cpuTime returns the processor time that a process has used.
func cpuTime(t sandbox.T, p *sandbox.Process) time.Duration {
	var used unix.Timespec
	check(t, unix.ClockGettime(int32(^p.Pid()<<3|2), &used)) // the id that clock_getcpuclockid makes
	return time.Duration(used.Nano())
}

// startCountingCPU returns a function that says how many cores a process has used, on average, since this call.
func startCountingCPU(t sandbox.T, p *sandbox.Process) func() float64 {
	start, before := time.Now(), cpuTime(t, p)
	return func() float64 { return float64(cpuTime(t, p)-before) / float64(time.Since(start)) }
}

// peakKiB returns the most memory that a process has had resident.
func peakKiB(t sandbox.T, p *sandbox.Process) float64 { return statusKiB(t, p, "VmHWM") }

func statusKiB(t sandbox.T, p *sandbox.Process, field string) (kib float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	check(t, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(rest, &kib)
	check(t, err)
	return kib
}
