package hw

import (
	"encoding/json"
	"flag"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestBoards(t *testing.T) {
	for _, board := range []string{"x86", "raspberry-pi", "jetson-nano", "jetson-xavier", "jetson-orin"} {
		t.Run(board, func(t *testing.T) {
			r := newRig(t, board)
			readings, inventory := r.second(), r.inventory()
			equal(t, "architecture", inventory.Architecture, runtime.GOARCH)
			inventory.Architecture = ""
			got, err := json.MarshalIndent(struct {
				Inventory      topics.Inventory `json:"inventory"`
				DefaultRouteIP string           `json:"defaultRouteIp"`
				Readings       topics.Readings  `json:"readings"`
			}{inventory, r.DefaultRouteIP(), readings}, "", "  ")
			must(t, err)
			golden := "testdata/" + board + ".json"
			if *update {
				must(t, os.WriteFile(golden, append(got, '\n'), 0o644))
			}
			want, err := os.ReadFile(golden)
			must(t, err)
			equal(t, golden, string(got)+"\n", string(want))

			before := r.inventory()
			r.after(time.Hour)
			equal(t, "inventory after an hour", r.inventory(), before)
			r.wantLogs()
		})
	}
}

func TestRaspberryPiFlags(t *testing.T) {
	const flags, alarm = "dev/vcio", "sys/class/hwmon/hwmon1/in0_lcrit_alarm"
	r := newRig(t, "raspberry-pi")
	for _, c := range []struct {
		flags, alarm   string
		low, throttled bool
	}{
		{"0", "0", false, false},
		{"f0000", "0", false, false}, // only in the past
		{"50001", "0", true, false},
		{"50000", "1", true, false},
		{"80008", "0", false, false}, // the soft limit
		{"20002", "0", false, true},
	} {
		r.write(flags, c.flags)
		r.write(alarm, c.alarm)
		got := r.after(time.Second)
		equal(t, c.flags, []*bool{got.UnderVoltage, got.Throttled}, []*bool{&c.low, &c.throttled})
	}

	r.remove(flags)
	r.write(alarm, "1")
	got := r.after(time.Minute)
	equal(t, "on a mainline kernel", []*bool{got.UnderVoltage, got.Throttled}, []*bool{new(true), nil})
	r.wantLogs()
}

func TestJetsonGPUAppearsLate(t *testing.T) {
	r := newRig(t, "jetson-orin")
	must(t, os.Rename(r.path("sys/class/devfreq"), r.path("aside")))
	equal(t, "before the driver", r.after(0).GPUs, nil)

	r.write("sys/devices/platform/bus@0/17000000.gpu/load", "120\n")
	want := topics.GPU{UUID: "tegra", UsagePercent: new(12.0), Celsius: new(50.0)}
	equal(t, "without devfreq", r.after(time.Minute).GPUs, []topics.GPU{want})

	must(t, os.Rename(r.path("aside"), r.path("sys/class/devfreq")))
	want.UsagePercent, want.ClockHertz = new(99.5), new(int64(918e6))
	equal(t, "with devfreq", r.after(time.Minute).GPUs, []topics.GPU{want})
	r.wantLogs()
}

func TestAnotherMakersGPUIsNoJetson(t *testing.T) {
	r := newRig(t, "jetson-orin")
	r.write("sys/firmware/devicetree/base/compatible", "radxa,rock-5b\x00rockchip,rk3588\x00")
	equal(t, "GPUs", r.after(0).GPUs, nil)
}

func TestMixedCoresComingOnline(t *testing.T) {
	const little = "processor : 0\nCPU implementer : 0x41\nCPU part : 0xd05\n\nprocessor : 1\nCPU implementer : 0x41\nCPU part : 0xd05\n\n"
	r := newRig(t, "raspberry-pi")
	r.write("proc/cpuinfo", little)
	r.write("sys/devices/system/cpu/online", "0-1\n")
	equal(t, "model", r.inventory().CPUModel, "Cortex-A55")

	r.write("proc/cpuinfo", little+"processor : 2\nCPU implementer : 0x41\nCPU part : 0xd0b\n\nprocessor : 3\nCPU implementer : 0x41\nCPU part : 0xfff\n")
	r.write("sys/devices/system/cpu/online", "0-3\n")
	r.after(time.Minute)
	equal(t, "model", r.inventory().CPUModel, "Cortex-A55 + Cortex-A76 + ARM 0xfff")
	equal(t, "cores", r.inventory().LogicalCores, 4)
}
