package hw

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/topics"
)

func TestFirstReadHasNoRates(t *testing.T) {
	r := newRig(t, "x86")
	equal(t, "cores before any Read", r.inventory().LogicalCores, 2)
	got := r.after(time.Second)
	if got.CPU != nil || got.Disks != nil || got.Networks != nil || got.Memory == nil {
		t.Errorf("want memory and no rates, got %+v", got)
	}
}

func TestPoweredOffZone(t *testing.T) {
	// An empty pipe with a writer answers EAGAIN, as such a zone does.
	const zone = "sys/class/thermal/thermal_zone1/temp"
	r := newRig(t, "jetson-orin")
	r.remove(zone)
	must(t, unix.Mkfifo(r.path(zone), 0o600))
	writer, err := os.OpenFile(r.path(zone), os.O_RDWR, 0)
	must(t, err)
	defer writer.Close()

	got := r.after(0)
	equal(t, "sensors", sensorsOf(got), []string{"cpu-thermal", "tj-thermal"})
	equal(t, "GPU", got.GPUs, []topics.GPU{{UUID: "tegra", UsagePercent: new(99.5), ClockHertz: new(int64(918e6))}})

	r.remove(zone)
	r.write(zone, "44000\n")
	equal(t, "once powered", sensorsOf(r.after(time.Second)), []string{"cpu-thermal", "gpu-thermal", "tj-thermal"})
	r.wantLogs()
}

// A trap holds its callers until it is released, and counts them.
type trap struct {
	calls   atomic.Int32
	release chan struct{}
}

func (p *trap) catch() {
	p.calls.Add(1)
	<-p.release
}

func timed(r *rig, d time.Duration) (topics.Readings, time.Duration) {
	start := time.Now()
	return r.after(d), time.Since(start)
}

func TestZonesThatNeverAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := &trap{release: make(chan struct{})}
		r := newRig(t, "jetson-nano", func(_ *rig, h *host) {
			h.files.open = func(path string, flags int, mode uint32) (int, error) {
				if strings.HasSuffix(path, "zone0/temp") || strings.HasSuffix(path, "zone1/temp") {
					stuck.catch()
				}
				return unix.Open(path, flags, mode)
			}
		})
		got, took := timed(r, 0)
		equal(t, "wait for both", took, r.host.Timeout)
		equal(t, "sensors", sensorsOf(got), []string{"GPU-therm"})
		for range 20 {
			got, took = timed(r, 10*time.Second)
			equal(t, "later wait", took, 0)
			equal(t, "later sensors", sensorsOf(got), []string{"GPU-therm"})
		}
		equal(t, "calls", stuck.calls.Load(), 2)
		r.wantLogs("warn sensor AO-therm", "warn sensor CPU-therm")
		close(stuck.release)
	})
}

func TestSizesAreInFragments(t *testing.T) {
	r := newRig(t, "x86", func(_ *rig, h *host) {
		h.Mounts = []string{"/"}
		h.statfs = func(_ string, st *unix.Statfs_t) error {
			*st = unix.Statfs_t{Bsize: 1 << 20, Frsize: 4 << 10, Blocks: 100, Bfree: 30, Bavail: 25}
			return nil
		}
	})
	equal(t, "file systems", r.after(0).Filesystems, []topics.Filesystem{{Mount: "/", TotalBytes: 400 << 10, UsedBytes: 280 << 10, AvailableBytes: 100 << 10}})
}

func TestDeadNetworkMount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := &trap{release: make(chan struct{})}
		r := newRig(t, "x86", func(r *rig, h *host) {
			h.Mounts = []string{"/mnt/nas/", "/"}
			h.statfs = func(path string, st *unix.Statfs_t) error {
				if path == r.path("mnt/nas") {
					stuck.catch()
				}
				return r.statfs(path, st)
			}
		})
		equal(t, "mounts", mountsOf(r.after(0)), []string{"/"})
		for range 20 {
			got, took := timed(r, 10*time.Second)
			equal(t, "later wait", took, 0)
			equal(t, "later mounts", mountsOf(got), []string{"/"})
		}
		equal(t, "calls", stuck.calls.Load(), 1)

		close(stuck.release)
		for range 3 {
			synctest.Wait()
			equal(t, "once the server is back", mountsOf(r.after(time.Second)), []string{"/", "/mnt/nas"})
		}
		r.wantLogs("warn file system /mnt/nas", "info file system /mnt/nas")
	})
}

func TestStuckDiskThatComesAndGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := &trap{release: make(chan struct{})}
		r := newRig(t, "raspberry-pi", func(r *rig, h *host) {
			h.statfs = func(path string, st *unix.Statfs_t) error {
				if path != r.dir {
					stuck.catch()
				}
				return r.statfs(path, st)
			}
		})
		for range 5 {
			r.after(time.Minute)
			r.edit("proc/self/mountinfo", "vfat", "squashfs")
			r.after(time.Minute)
			r.edit("proc/self/mountinfo", "squashfs", "vfat")
		}
		equal(t, "calls", stuck.calls.Load(), 1)
		close(stuck.release)
	})
}

func TestCountersThatWrap(t *testing.T) {
	r := newRig(t, "raspberry-pi")
	set := func(n uint32) {
		r.write("proc/net/dev", fmt.Sprintf("eth0:%d 0 0 0 0 0 0 0 5 0 0 0 0 0 0 0\nwlan0: 7 0 0 0 0 0 0 0 5 0 0 0 0 0 0 0\n", n))
		r.write("proc/diskstats", fmt.Sprintf("179 0 mmcblk0 1 0 %d 0 0 0 0 0 0 9 0\n", n))
		r.write("proc/stat", fmt.Sprintf("cpu  %d 0 0 0 0 0 0 0\n", n))
	}
	n := uint32(1<<32 - 500)
	set(n)
	r.after(0)

	set(n + 1000)
	got := r.after(time.Second)
	equal(t, "networks at the wrap", got.Networks, []topics.Network{{Name: "wlan0"}})
	equal(t, "disks at the wrap", got.Disks, nil)
	equal(t, "CPU at the wrap", got.CPU, nil)

	set(n + 2000)
	got = r.after(time.Second)
	equal(t, "networks", got.Networks, []topics.Network{{Name: "eth0", ReceiveBytesPerSecond: 1000, Link: new(true)}, {Name: "wlan0"}})
	equal(t, "disks", got.Disks, []topics.Disk{{Name: "mmcblk0", ReadBytesPerSecond: 512000}})
	equal(t, "CPU", got.CPU, &topics.CPU{UsagePercent: 100})

	got = r.after(0)
	if got.CPU != nil || got.Disks != nil || got.Networks != nil {
		t.Errorf("rates over no time: %+v", got)
	}
	r.wantLogs()
}

func TestIOWaitThatFalls(t *testing.T) {
	r := newRig(t, "x86")
	r.write("proc/stat", "cpu  100 0 0 100 50 0 0 0\n")
	r.after(0)
	r.write("proc/stat", "cpu  125 0 0 185 40 0 0 0\n")
	equal(t, "CPU", r.after(time.Second).CPU, &topics.CPU{UsagePercent: 25})
}

func TestRootFileSystems(t *testing.T) {
	for name, c := range map[string]struct {
		line     string
		readOnly bool
	}{
		"overlay":             {"26 1 0:19 / / rw - overlay overlay rw,lowerdir=/ro,upperdir=/rw/upper", false},
		"squashfs":            {"26 1 179:2 / / ro - squashfs /dev/root ro", true},
		"ubifs":               {"26 1 0:15 / / rw - ubifs ubi0:rootfs rw", false},
		"remounted on errors": {"26 1 179:2 / / rw - ext4 /dev/root ro,errors=remount-ro", true},
		"ext4 emergency":      {"26 1 179:2 / / rw - ext4 /dev/root rw,emergency_ro", true},
		"in our sandbox only": {"26 1 179:2 / / ro - ext4 /dev/root rw,errors=remount-ro", false},
		"over the initramfs":  {"1 1 0:2 / / rw - rootfs rootfs rw\n26 1 179:2 / / ro - ext4 /dev/root ro", true},
		"a chroot":            {"21 26 0:20 / /proc rw - proc proc rw", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "jetson-nano")
			want := r.after(0).Filesystems
			if want[0].ReadOnly = c.readOnly; name == "squashfs" {
				want[0].Inodes = nil
			}
			r.write("proc/self/mountinfo", c.line)
			equal(t, "file systems", r.after(10*time.Second).Filesystems, want)
			r.wantLogs()
		})
	}
}

func TestExtraMountsInAContainer(t *testing.T) {
	r := newRig(t, "raspberry-pi", func(r *rig, h *host) {
		must(t, os.MkdirAll(r.path("volume/data"), 0o755))
		must(t, os.MkdirAll(r.path("bound"), 0o755))
		must(t, os.Symlink("volume/data", r.path("link")))
		must(t, os.MkdirAll(r.path("proc/1"), 0o755))
		must(t, os.Rename(r.path("proc/self/mountinfo"), r.path("proc/1/mountinfo")))
		r.write("proc/self/mountinfo", "1 0 0:70 / / rw - overlay overlay rw\n"+
			"2 1 8:1 / "+r.path("volume")+" rw - ext4 /dev/sda1 ro\n"+
			"3 1 179:2 /var/lib/x "+r.path("bound")+" rw - ext4 /dev/mmcblk0p2 rw\n")
		r.edit("statfs", "/boot", "/volume/data 100 60 40 0 0\n/bound 1 1 0 0 0\n/boot")
		h.ExtraMounts = []string{r.path("link"), r.path("volume/data"), r.path("bound"), r.path("missing")}
	})
	got := r.after(0)
	equal(t, "mounts", mountsOf(got), slices.Sorted(slices.Values([]string{"/", "/boot/firmware", r.path("volume")})))
	want := topics.Filesystem{Mount: r.path("volume"), TotalBytes: 100, UsedBytes: 60, AvailableBytes: 40, ReadOnly: true}
	if !slices.Contains(got.Filesystems, want) {
		t.Errorf("want %+v in %+v", want, got.Filesystems)
	}
	r.wantLogs("warn file system of " + r.path("missing"))
}

func TestABrokenFileCostsOnlyItsReadings(t *testing.T) {
	for file, lose := range map[string]func(*topics.Readings){
		"proc/uptime":             func(r *topics.Readings) { r.UptimeSeconds = nil },
		"proc/stat":               func(r *topics.Readings) { r.CPU = nil },
		"proc/loadavg":            func(r *topics.Readings) { r.Load, r.PIDs = nil, nil },
		"proc/sys/kernel/pid_max": func(r *topics.Readings) { r.PIDs = nil },
		"proc/meminfo":            func(r *topics.Readings) { r.Memory, r.Swap = nil, nil },
		"proc/diskstats":          func(r *topics.Readings) { r.Disks = nil },
		"proc/net/dev":            func(r *topics.Readings) { r.Networks = nil },
		"proc/cpuinfo":            func(*topics.Readings) {},

		"sys/class/thermal/thermal_zone0/temp": func(r *topics.Readings) { r.Temperatures = nil },
	} {
		want := newRig(t, "raspberry-pi").second()
		lose(&want)
		for _, content := range []string{"missing", "", "NaN Inf -1\n", "\x00\xff: 99999999999999999999999 kB"} {
			r := newRig(t, "raspberry-pi")
			delete(r.later, file)
			if r.write(file, content); content == "missing" {
				r.remove(file)
			}
			got := r.second()
			got.Sources, got.SourcesUp = nil, want.SourcesUp
			equal(t, fmt.Sprintf("%s as %q", file, content), got, want)
		}
	}
}

func TestNothingMounted(t *testing.T) {
	r := newRig(t, "x86")
	r.remove("")
	r.after(0)
	readings := r.after(time.Minute)
	equal(t, "sources that fail", sourcesOf(readings), "cpu disks file system / load memory memory size mounts networks pids processor uptime")
	readings.Sources, readings.SourcesUp = nil, nil
	got, err := json.Marshal(readings)
	must(t, err)
	equal(t, "readings", string(got), `{"clockSynchronized":true}`)
}

func TestGopsutilPanicKeepsTheCoreCount(t *testing.T) {
	r := newRig(t, "raspberry-pi")
	r.write("sys/devices/system/cpu/cpu0/topology/core_id", "")
	equal(t, "cores", r.inventory().LogicalCores, 4)
	r.wantLogs("warn processor")
}

func TestKernelWithoutMemAvailable(t *testing.T) {
	r := newRig(t, "x86")
	r.write("proc/meminfo", "MemTotal: 1000 kB\nMemFree: 100 kB\nCached: 200 kB\n")
	equal(t, "memory", r.after(0).Memory, &topics.Memory{TotalBytes: 1000 << 10, AvailableBytes: 300 << 10})
}

func TestClock(t *testing.T) {
	state, failure := unix.Timex{Maxerror: 16_000_000}, error(nil)
	r := newRig(t, "x86", func(_ *rig, h *host) {
		h.adjtimex = func(tx *unix.Timex) (int, error) {
			equal(t, "modes", tx.Modes, 0)
			*tx = state
			return 0, failure
		}
	})
	equal(t, "with no time daemon", r.after(0).ClockSynchronized, new(false))
	state = unix.Timex{Maxerror: 2500, Status: unix.STA_UNSYNC}
	equal(t, "under chrony", r.after(0).ClockSynchronized, new(true))
	failure = unix.EPERM
	equal(t, "when refused", r.after(0).ClockSynchronized, nil)
}

func TestListsAndTextAreBounded(t *testing.T) {
	r := newRig(t, "raspberry-pi")
	var netdev strings.Builder
	for i := range topics.MaxItems + 10 {
		fmt.Fprintf(&netdev, "eth%d: 1 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0\n", 999-i)
		r.write(fmt.Sprintf("sys/class/hwmon/hwmon0/temp%d_input", i), "1000")
		r.write(fmt.Sprintf("sys/class/hwmon/hwmon0/temp%d_label", i), strings.Repeat("é", 900))
	}
	r.write("sys/class/hwmon/hwmon0/name", "chip")
	r.write("proc/net/dev", netdev.String())
	r.write("sys/firmware/devicetree/base/model", "a\x1b[2J\nb\xff\x00")
	r.write("etc/os-release", "PRETTY_NAME=x"+strings.Repeat("é", 900))
	r.after(0)
	got := r.after(time.Second)
	equal(t, "lengths", []int{len(got.Networks), len(got.Temperatures)}, []int{topics.MaxItems, topics.MaxItems})
	equal(t, "sorted", slices.IsSorted(sensorsOf(got)), true)
	equal(t, "board", r.inventory().Board, "a [2J b\ufffd")
	for _, text := range append(sensorsOf(got), r.inventory().OSImage) {
		if len(text) > topics.MaxTextBytes || !utf8.ValidString(text) {
			t.Fatalf("%d bytes: %q", len(text), text)
		}
	}
}
