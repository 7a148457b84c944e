package hw

import (
	"errors"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/disk"
	gohost "github.com/shirou/gopsutil/v3/host"
	"github.com/shirou/gopsutil/v3/load"
	"github.com/shirou/gopsutil/v3/mem"
	"github.com/shirou/gopsutil/v3/net"

	"github.com/outvane/outvane/topics"
)

func TestDirectReadsAgreeWithGopsutil(t *testing.T) {
	for _, board := range []string{"x86", "raspberry-pi", "jetson-nano", "jetson-xavier", "jetson-orin", "this machine"} {
		t.Run(board, func(t *testing.T) {
			r := newRig(t, strings.Replace(board, "this machine", "x86", 1))
			file := map[string][]byte{}
			for _, name := range []string{"stat", "meminfo", "loadavg", "diskstats", "net/dev"} {
				from := r.path("proc/" + name)
				if board == "this machine" { // a copy, so that both see the same moment
					from = "/proc/" + name
				}
				data, err := r.host.files.readAll(from, nil)
				must(t, err)
				file[name] = data
				r.write("proc/"+name, string(data))
			}
			got, env := r.after(0), r.host.gopsutilCtx

			times, err := cpu.TimesWithContext(env, false)
			must(t, err)
			c, ticks := times[0], func(seconds float64) float64 { return math.Round(seconds * cpu.ClocksPerSec) }
			ours, _ := parseCPUTicks(file["stat"])
			equal(t, "CPU ticks", []float64{ours.busy + ours.steal, ours.idle, ours.iowait},
				[]float64{ticks(c.User + c.Nice + c.System + c.Irq + c.Softirq + c.Steal), ticks(c.Idle), ticks(c.Iowait)})

			m, err := mem.VirtualMemoryWithContext(env)
			must(t, err)
			equal(t, "memory", got.Memory, &topics.Memory{TotalBytes: int64(m.Total), AvailableBytes: int64(m.Available)})
			var swap *topics.Swap
			if m.SwapTotal > 0 {
				swap = &topics.Swap{TotalBytes: int64(m.SwapTotal), UsedBytes: int64(m.SwapTotal - m.SwapFree)}
			}
			equal(t, "swap", got.Swap, swap)

			avg, err := load.AvgWithContext(env)
			must(t, err)
			equal(t, "load", got.Load, &topics.Load{Avg1: avg.Load1, Avg5: avg.Load5, Avg15: avg.Load15})

			disks, err := disk.IOCountersWithContext(env)
			must(t, err)
			for name, ours := range diskTotals(file["diskstats"]) {
				d := disks[string(name)]
				equal(t, string(name), ours, totals{d.ReadBytes / sectorBytes, d.WriteBytes / sectorBytes, d.IoTime})
			}

			nics, err := net.IOCountersWithContext(env, true)
			must(t, err)
			want, have := map[string]totals{}, map[string]totals{}
			for _, n := range nics {
				if !internalInterface(n.Name) {
					want[n.Name] = totals{n.BytesRecv, n.BytesSent, n.Errin + n.Errout}
				}
			}
			for name, ours := range networkTotals(file["net/dev"]) {
				have[string(name)] = ours
			}
			equal(t, "networks", have, want)
		})
	}
}

func thisMachine(t testing.TB) *Reader {
	r := New(Options{procDir: "/proc", sysDir: "/sys", etcDir: "/etc", rootDir: "/", NVMLHelper: "off", Timeout: time.Minute})
	t.Cleanup(r.Close)
	return r
}

func TestThisMachine(t *testing.T) {
	r := thisMachine(t)
	before, err := gohost.Uptime()
	must(t, err)
	var got topics.Readings
	eventually(t, "files that stay open show time passing", func() bool {
		got = r.Read(t.Context())
		return got.CPU != nil
	})
	after, err := gohost.Uptime()
	must(t, err)
	if up := *got.UptimeSeconds; up < float64(before)-1 || up > float64(after) { // sysinfo rounds up
		t.Errorf("uptime %v is not between %v and %v", up, before, after)
	}
	equal(t, "first mount", got.Filesystems[0].Mount, "/")

	inv := r.Inventory(t.Context())
	kernel, err := gohost.KernelVersion()
	must(t, err)
	hostname, err := os.Hostname()
	must(t, err)
	equal(t, "names", []string{inv.KernelVersion, inv.Hostname}, []string{kernel, hostname})
	equal(t, "memory", inv.MemoryBytes, got.Memory.TotalBytes)
	if inv.LogicalCores < int64(runtime.NumCPU()) || len(inv.BootID) != 36 {
		t.Errorf("inventory: %+v", inv)
	}

	kept := r.host.files.kept["/proc/stat"]
	link := "/proc/self/fd/" + strconv.Itoa(kept)
	target, _ := os.Readlink(link)
	equal(t, "kept open", target, "/proc/stat")
	r.Close()
	if target, _ = os.Readlink(link); target == "/proc/stat" {
		t.Error("Close left /proc/stat open")
	}
}

func TestHostVariables(t *testing.T) {
	dir := newRig(t, "raspberry-pi").dir
	t.Setenv("HOST_PROC", dir+"/proc")
	t.Setenv("HOST_SYS", dir+"/sys")
	t.Setenv("HOST_ETC", dir+"/etc/")
	t.Setenv("HOST_ROOT", dir)
	r := New(Options{Mounts: []string{"/proc"}, Timeout: time.Minute})
	defer r.Close()
	equal(t, "mounts", mountsOf(r.Read(t.Context())), []string{"/proc"}) // the real /proc has no size
	inv := r.Inventory(t.Context())
	equal(t, "inventory", []string{inv.Hostname, inv.Board, inv.OSImage},
		[]string{"raspberry-pi", "Raspberry Pi 4 Model B Rev 1.4", "Debian GNU/Linux 12 (bookworm)"})
}

// BenchmarkRead is a sample of this machine at one a second, with its share of the periodic sources.
func BenchmarkRead(b *testing.B) {
	r := thisMachine(b)
	var seconds atomic.Int64
	r.host.now = func() time.Time { return time.Unix(seconds.Load(), 0) }
	b.ReportAllocs()
	for b.Loop() {
		seconds.Add(1)
		r.Read(b.Context())
		r.Inventory(b.Context())
	}
}

// BenchmarkGopsutil is what the five files that are read directly would cost through gopsutil.
func BenchmarkGopsutil(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		_, errCPU := cpu.Times(false)
		_, errMem := mem.VirtualMemory()
		_, errLoad := load.Avg()
		_, errDisk := disk.IOCounters()
		_, errNet := net.IOCounters(true)
		must(b, errors.Join(errCPU, errMem, errLoad, errDisk, errNet))
	}
}
