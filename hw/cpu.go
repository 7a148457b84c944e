package hw

import (
	"bytes"
	"time"

	"github.com/outvane/outvane/topics"
)

// cpuTicks is the time that all cores have spent, in clock ticks.
type cpuTicks struct{ busy, idle, iowait, steal float64 }

// `cpu`, from `/proc/stat`: all cores together. Time stolen by a hypervisor is use; waiting for I/O is not.
func init() { register[cpuCollector]("cpu", eachSample) }

type cpuCollector struct {
	last    cpuTicks
	lastAt  time.Time
	hasLast bool
}

// maxTicksPerSecond is what 1,024 cores can count.
const maxTicksPerSecond = 1024 * 100

func (p *cpuCollector) read(h *host, s *snapshot) error {
	path, buf := h.procPath("stat"), make([]byte, 256)
	data, err := h.files.readHead(path, buf)
	if err != nil {
		return err
	}
	now, ok := parseCPUTicks(data)
	if !ok {
		return malformedError(path)
	}
	before, hasBefore := p.last, p.hasLast
	at := h.now()
	elapsed := at.Sub(p.lastAt)
	p.last, p.lastAt, p.hasLast = now, at, true
	// The kernel moves time between idle and iowait, so only their sum must rise.
	busy, waiting := now.busy-before.busy, now.idle+now.iowait-before.idle-before.iowait
	iowait := max(0, min(waiting, now.iowait-before.iowait))
	if !hasBefore || busy < 0 || waiting < 0 {
		return nil
	}
	// After a migration, some hypervisors give a count of stolen time that leaps, and then falls.
	if stolen := now.steal - before.steal; stolen > 0 && stolen <= elapsed.Seconds()*maxTicksPerSecond {
		busy += stolen
	}
	if busy+waiting > 0 {
		s.CPU = &topics.CPU{UsagePercent: percent(busy, busy+waiting), IOWaitPercent: percent(iowait, busy+waiting)}
	}
	return nil
}

func parseCPUTicks(stat []byte) (cpuTicks, bool) {
	line, _, _ := bytes.Cut(stat, []byte("\n"))
	name, line := field(line)
	var n [8]uint64 // user nice system idle iowait irq softirq steal; guest time is within user
	if string(name) != "cpu" || !parseUints(line, n[:]) {
		return cpuTicks{}, false
	}
	return cpuTicks{busy: float64(n[0] + n[1] + n[2] + n[5] + n[6]), idle: float64(n[3]), iowait: float64(n[4]), steal: float64(n[7])}, true
}
