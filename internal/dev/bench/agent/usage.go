package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// usage is what a process and its children have taken so far, in seconds and bytes.
type usage struct{ cpu, rss, anonymous, written float64 }

func (r rig) usage(pid int) usage {
	// This is clock_getcpuclockid. It counts nanoseconds, where /proc counts hundredths of a second.
	var cpu unix.Timespec
	r.must(unix.ClockGettime(int32(^pid<<3|2), &cpu))
	u := usage{
		cpu:       time.Duration(cpu.Nano()).Seconds() + r.reapedSeconds(pid),
		rss:       r.field(pid, "status", "VmRSS:") * 1024,
		anonymous: r.anonymous(pid),
		written:   r.field(pid, "io", "write_bytes:"),
	}
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	r.must(err)
	for _, list := range lists {
		children, _ := os.ReadFile(list) // a thread that has just ended has none
		for child := range strings.FieldsSeq(string(children)) {
			c := r.usage(int(r.number(child)))
			u = usage{u.cpu + c.cpu, u.rss + c.rss, u.anonymous + c.anonymous, u.written + c.written}
		}
	}
	return u
}

func (r rig) anonymous(pid int) float64 { return r.field(pid, "status", "RssAnon:") * 1024 }

// reapedSeconds is the CPU time of the children that have ended.
func (r rig) reapedSeconds(pid int) float64 {
	const cutime, cstime, ticksPerSecond = 13, 14, 100
	stat := r.proc(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return (r.number(fields[cutime]) + r.number(fields[cstime])) / ticksPerSecond
}

func (r rig) field(pid int, file, label string) float64 {
	_, rest, found := strings.Cut(r.proc(pid, file), "\n"+label)
	if !found {
		r.T.Fatalf("/proc/%d/%s has no %s", pid, file, label)
	}
	return r.number(strings.Fields(rest)[0])
}

func (r rig) proc(pid int, file string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	r.must(err)
	return string(text)
}

func (r rig) number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	r.must(err)
	return n
}

func (r rig) fileSize(path string) float64 {
	info, err := os.Stat(path)
	r.must(err)
	return float64(info.Size())
}
