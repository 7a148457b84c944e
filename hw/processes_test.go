package hw

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTopProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, page := newRig(t, "x86"), int64(os.Getpagesize())
		run := func(pid int, name string, pages, ticks int) {
			dir := fmt.Sprintf("proc/%d/", pid)
			r.write(dir+"comm", name+"\n")
			r.write(dir+"cmdline", name+"r --password=secret\x00")
			r.write(dir+"statm", fmt.Sprintf("9000 %d 0 0 0 0 0\n", pages))
			r.write(dir+"stat", fmt.Sprintf("%d (%s) S 1 1 1 0 -1 0 0 0 0 0 %d 0 0 0 20 0 1 0 5 0 0\n", pid, name, ticks))
		}
		run(10, "chromium-browse", 300, 9000)
		run(11, "chromium-browse", 300, 0)
		run(12, "postgres", 500, 0)
		run(13, "a) b\x1b", 1, 0)
		r.write("proc/14/statm", "") // it is ending
		r.write("proc/14/stat", "")
		top := func(by Order, limit int) []Process {
			list := r.TopProcesses(t.Context(), by, limit)
			for i := range list {
				list[i].Threads = 0 // only the real /proc counts them
			}
			return list
		}
		equal(t, "by memory", top(ByMemory, 2), []Process{{Name: "chromium-browse", Count: 2, MemoryBytes: 600 * page}, {Name: "postgres", Count: 1, MemoryBytes: 500 * page}})

		time.AfterFunc(cpuSpan/2, func() { run(13, "a) b\x1b", 1, 40) })
		equal(t, "by CPU", top(ByCPU, 5), []Process{{Name: "a) b", Count: 1, MemoryBytes: page, CPUPercent: 80}})
	})
}

func TestThreadsOfThisProcess(t *testing.T) {
	name, err := os.ReadFile("/proc/self/comm")
	must(t, err)
	all := thisMachine(t).TopProcesses(t.Context(), ByThreads, 1<<20)
	i := slices.IndexFunc(all, func(p Process) bool { return p.Name == strings.TrimSpace(string(name)) })
	if i < 0 || all[i].Threads < 2 || all[0].Threads < all[i].Threads {
		t.Errorf("want %s with its threads in %+v", name, all)
	}
}
