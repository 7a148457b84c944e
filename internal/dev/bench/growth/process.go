package growth

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// cost is what one program took for a job.
type cost struct {
	cpu     time.Duration
	peakMiB float64
}

// startMeasuring returns a function that gives a process's CPU time and peak RSS since this call.
func startMeasuring(t sandbox.T, p *sandbox.Process) func() cost {
	const resetPeak = "5"
	check(t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.Pid()), []byte(resetPeak), 0))
	before := costSoFar(t, p)
	return func() cost {
		now := costSoFar(t, p)
		return cost{now.cpu - before.cpu, now.peakMiB}
	}
}

func costSoFar(t sandbox.T, p *sandbox.Process) cost {
	if !p.Running() {
		t.Fatalf("the program has ended: %v", p.Wait())
	}
	var cpu unix.Timespec
	check(t, unix.ClockGettime(int32(^p.Pid()<<3|2), &cpu)) // the id that clock_getcpuclockid makes
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	check(t, err)
	var kib float64
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &kib)
	check(t, err)
	return cost{time.Duration(cpu.Nano()), kib / 1024}
}

// capMemory bounds all that a process may map for writing. A Go program that needs more ends.
func capMemory(t sandbox.T, p *sandbox.Process, bytes uint64) {
	check(t, unix.Prlimit(p.Pid(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: bytes, Max: bytes}, nil))
}
