package hw

import (
	"context"
	"sort"
	"strconv"
	"time"

	"github.com/shirou/gopsutil/v3/common"
	"github.com/shirou/gopsutil/v3/process"
	"golang.org/x/sys/unix"
)

// A Process is all processes of one name, taken together.
type Process struct {
	// Name is the kernel's, of at most 15 bytes for a program. It never holds an argument.
	Name           string
	Count, Threads int64
	// MemoryBytes is resident memory. A page that several of them share counts for each.
	MemoryBytes int64
	// CPUPercent is 100 for one busy core. It is measured only for [ByCPU].
	CPUPercent float64
}

// An Order says which processes are the top ones.
type Order int

// The orders of [Reader.TopProcesses].
const (
	ByMemory Order = iota
	ByThreads
	ByCPU
)

// cpuSpan is how long processes are watched to learn their use of the CPU.
const cpuSpan = 500 * time.Millisecond

// TopProcesses returns up to limit processes, the greatest first. [ByCPU] takes half a second, and leaves
// out idle processes. If ctx ends, it ranks those that it has read so far. It never waits for a [Reader.Read].
func (r *Reader) TopProcesses(ctx context.Context, by Order, limit int) []Process {
	h := r.host
	ctx = context.WithValue(ctx, common.EnvKey, h.gopsutilCtx.Value(common.EnvKey))
	pids, _ := process.PidsWithContext(ctx) // without /proc the result is empty
	var usage map[int32]float64
	if by == ByCPU {
		usage = cpuUsage(ctx, pids)
	}
	var all []Process
	index := map[string]int{}
	for _, pid := range pids {
		if ctx.Err() != nil {
			break
		}
		if by == ByCPU && usage[pid] <= 0 {
			continue
		}
		p, err := readProcess(ctx, h, pid)
		if err != nil || p.Name == "" { // it has ended
			continue
		}
		if _, known := index[p.Name]; !known {
			index[p.Name], all = len(all), append(all, Process{Name: p.Name})
		}
		sum := &all[index[p.Name]]
		sum.Count, sum.Threads, sum.MemoryBytes = sum.Count+1, sum.Threads+p.Threads, sum.MemoryBytes+p.MemoryBytes
		sum.CPUPercent = round(sum.CPUPercent+usage[pid], 1)
	}
	sort.SliceStable(all, func(a, b int) bool { return by.amount(all[a]) > by.amount(all[b]) })
	return all[:min(len(all), max(limit, 0))]
}

func (o Order) amount(p Process) float64 {
	switch o {
	case ByThreads:
		return float64(p.Threads)
	case ByCPU:
		return p.CPUPercent
	default:
		return float64(p.MemoryBytes)
	}
}

// readProcess reads the name and the thread count without gopsutil. For either, gopsutil completes a long name from the command
// line, which can hold the arguments if the program has rewritten it, and reading which blocks while the process swaps.
func readProcess(ctx context.Context, h *host, pid int32) (_ Process, err error) {
	defer recoverInto(&err) // gopsutil panics on a file that is cut short
	p := &process.Process{Pid: pid}
	memory, err := p.MemoryInfoWithContext(ctx)
	if err != nil {
		return Process{}, err
	}
	dir := h.procDir + "/" + strconv.Itoa(int(pid))
	return Process{Name: h.files.text(dir + "/comm"), Threads: threadsOf(dir), MemoryBytes: toInt64(memory.RSS)}, nil
}

// threadsOf counts the links of a process's task directory: one for each thread, and a directory's own two.
func threadsOf(dir string) int64 {
	var st unix.Stat_t
	if unix.Stat(dir+"/task", &st) != nil {
		return 0
	}
	return int64(st.Nlink) - 2
}

// cpuUsage returns each process's use over [cpuSpan], in percent of a core.
func cpuUsage(ctx context.Context, pids []int32) map[int32]float64 {
	process.EnableBootTimeCache(true) // or gopsutil reads /proc/stat for each process
	start, before := time.Now(), cpuSeconds(ctx, pids)
	select {
	case <-ctx.Done():
	case <-time.After(cpuSpan):
	}
	span, usage := time.Since(start).Seconds(), map[int32]float64{}
	for pid, seconds := range cpuSeconds(ctx, pids) {
		if earlier, known := before[pid]; known {
			usage[pid] = 100 * (seconds - earlier) / span
		}
	}
	return usage
}

func cpuSeconds(ctx context.Context, pids []int32) map[int32]float64 {
	seconds := map[int32]float64{}
	read := func(pid int32) (err error) {
		defer recoverInto(&err)
		times, err := (&process.Process{Pid: pid}).TimesWithContext(ctx)
		if err == nil {
			seconds[pid] = times.User + times.System
		}
		return err
	}
	for _, pid := range pids {
		if ctx.Err() == nil {
			_ = read(pid) // it may have ended
		}
	}
	return seconds
}
