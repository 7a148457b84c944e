package hw

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/hw/internal/gpuwire"
	"github.com/outvane/outvane/topics"
)

func TestGPUs(t *testing.T) {
	r := gpuRig(t, "x86")
	r.switchOn("chatty")
	for range 3 {
		equal(t, "GPUs", r.after(time.Hour).GPUs, []topics.GPU{stubGPU(0), stubGPU(1)})
		equal(t, "inventory", r.inventory().GPUs, stubInfos("", ""))
	}

	r.switchOn("unsupported")
	equal(t, "with nothing supported", r.after(time.Second).GPUs, []topics.GPU{{UUID: "GPU-0"}, {UUID: "GPU-1"}})
	equal(t, "inventory", r.inventory().GPUs, stubInfos("", ""))

	r.Close()
	equal(t, "processes", len(r.starts()), 1)
	equal(t, "alive after Close", alive(r.starts()[0]), false)
	r.wantLogs()
}

func TestMissingSymbols(t *testing.T) {
	want := stubGPU(0)
	want.MemoryUsedBytes, want.Celsius, want.ThrottleReasons = new(int64(3<<30)), new(60.0), []string{"SwPowerCap"}
	want.ReservedCountsAsUsed = new(true)
	want.PowerWatts, want.CorrectedECCErrors, want.UncorrectedECCErrors = nil, nil, nil
	equal(t, "on an old driver", gpuRig(t, "x86", "-DOLD_DRIVER").after(0).GPUs[0], want)
	equal(t, "fault", gpuRig(t, "x86", "-DNO_UUID").after(0).GPUFault, "NVML lacks nvmlDeviceGetUUID; reinstall the driver")
}

func TestOneGPUFails(t *testing.T) {
	for cause, fault := range map[string]string{
		"lost":      "GPU is lost",
		"unknown":   "Unknown Error",
		"unplugged": "the driver no longer lists the GPU",
	} {
		t.Run(cause, func(t *testing.T) {
			r := gpuRig(t, "x86")
			r.after(0)
			r.switchOn(cause)
			check := func(got topics.Readings) {
				t.Helper()
				equal(t, "GPUs", got.GPUs, []topics.GPU{stubGPU(0), {UUID: "GPU-1", Fault: fault}})
				equal(t, "inventory", r.inventory().GPUs, stubInfos("", fault))
				equal(t, "driver fault", got.GPUFault, "")
			}
			check(r.after(time.Second))
			check(r.until(nvmlMaxBackoff, "a new process looks", func(topics.Readings) bool { return len(r.starts()) == 2 }))

			r.switchOff(cause)
			r.until(time.Second, "it is back", measured)
			equal(t, "inventory", r.inventory().GPUs, stubInfos("", ""))
		})
	}
}

func TestGPULostFromTheStart(t *testing.T) {
	r := gpuRig(t, "x86")
	r.switchOn("lost")
	equal(t, "GPUs", r.after(0).GPUs, []topics.GPU{stubGPU(0), {UUID: "index-1", Fault: "GPU is lost"}})
	r.switchOff("lost")
	equal(t, "once it answers", r.after(time.Second).GPUs, []topics.GPU{stubGPU(0), stubGPU(1)})
}

func TestGPUSetAsideForOthersIsNotBroken(t *testing.T) {
	r := gpuRig(t, "x86")
	r.switchOn("first-denied")
	equal(t, "GPUs", r.after(0).GPUs, []topics.GPU{stubGPU(1)})

	r = gpuRig(t, "x86")
	r.switchOn("first-denied")
	r.switchOn("second-denied")
	equal(t, "with none left", r.after(0).GPUFault, "NVML may use none of the GPUs; let this user open /dev/nvidia*")
}

func TestNVMLHangs(t *testing.T) {
	r := gpuRig(t, "x86")
	r.after(0)
	r.switchOn("hang")
	r.host.Timeout = time.Millisecond // shortens the wait for NVML, but not the runner's
	got := r.after(time.Second)
	equal(t, "at first", got.GPUs, []topics.GPU{{UUID: "GPU-0"}, {UUID: "GPU-1"}})
	r.host.Timeout = time.Hour // from here on, any wait would trip the runner and show in the log
	eventually(t, "NVML hangs", func() bool { return exists(r.path("control/hanging")) })
	equal(t, "inventory at first", r.inventory().GPUs, stubInfos("", ""))

	const fault = "NVML did not answer within 10s"
	got = r.after(nvmlAnswerTimeout)
	equal(t, "fault", got.GPUFault, fault)
	equal(t, "inventory", r.inventory().GPUs, stubInfos(fault, fault))
	equal(t, "other readings", got.Memory != nil, true)
	r.awaitExit()

	r.switchOff("hang")
	equal(t, "fault", r.until(nvmlMinBackoff, "it is back", measured).GPUFault, "")
	r.wantLogs("warn nvml", "info nvml")
}

func TestNVMLEndsItsProcess(t *testing.T) {
	r := gpuRig(t, "x86")
	r.after(0)
	r.switchOn("crash")
	equal(t, "fault", r.after(time.Second).GPUFault, "outvane-nvml ended: exit status 127 stub gives up")
	for i, seconds := range []int{1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
		r.after(time.Duration(seconds)*time.Second - time.Millisecond)
		equal(t, "processes before the backoff ends", len(r.starts()), i+1)
		r.after(time.Millisecond)
		equal(t, "processes after it", len(r.starts()), i+2)
	}
	r.switchOff("crash")
	r.until(nvmlMaxBackoff, "it is back", measured)
	r.wantLogs("warn nvml", "info nvml")
}

func TestDriverAppearsLate(t *testing.T) {
	r := gpuRig(t, "x86")
	r.remove("proc/driver")
	for range 3 {
		got := r.after(time.Hour)
		if got.GPUs != nil || got.GPUFault != "" || r.starts() != nil {
			t.Fatalf("with no driver: %+v, and processes %v", got, r.starts())
		}
	}
	r.wantLogs()

	r.write("sys/module/nvidia/version", "550.54.15\n")
	r.switchOn("mismatch")
	equal(t, "fault", r.after(nvmlDetectPeriod).GPUFault, "NVML cannot start: Driver/library version mismatch")
	r.switchOff("mismatch")
	r.until(nvmlMinBackoff, "the GPUs show", measured)
}

func TestCardWithoutItsDriver(t *testing.T) {
	const card = "sys/bus/pci/devices/0000:01:00.0/"
	for driver, fault := range map[string]string{"": "NVML cannot start: Driver Not Loaded", "vfio-pci": ""} {
		r := gpuRig(t, "x86")
		r.remove("proc/driver")
		r.switchOn("not-loaded")
		r.write(card+"vendor", "0x10de\n")
		r.write(card+"class", "0x030200\n")
		if driver != "" {
			r.write(card+"driver/name", driver)
		}
		equal(t, "fault with driver "+driver, r.after(0).GPUFault, fault)
	}
}

func TestMissingSoftwareIsNoFault(t *testing.T) {
	for _, file := range []string{"stub.so", "outvane-nvml"} {
		r := gpuRig(t, "x86")
		must(t, os.Rename(r.path(file), r.path("aside")))
		for range 3 {
			equal(t, "fault without "+file, r.after(time.Hour).GPUFault, "")
		}
		must(t, os.Rename(r.path("aside"), r.path(file)))
		r.until(time.Hour, "the GPUs show", measured)
		r.wantLogs("warn nvml", "info nvml")
	}
}

func TestWrongProgram(t *testing.T) {
	for command, want := range map[string]string{
		"read x; echo '{oops'; read x":              "unreadable answer",
		"read x; head -c 2000000 /dev/zero; read x": "token too long",
		"exit 0": "exit status 0",
	} {
		r := gpuRig(t, "x86")
		r.program(command)
		if got := r.after(0).GPUFault; !strings.Contains(got, want) {
			t.Errorf("%s: fault %q lacks %q", command, got, want)
		}
	}
}

func TestJetsonWithNVML(t *testing.T) {
	want := newRig(t, "jetson-orin").after(0).GPUs
	info := topics.GPUInfo{UUID: "tegra", Model: "NVIDIA Orin", DriverVersion: "550.54.15", SharedMemory: true}

	r := gpuRig(t, "jetson-orin", "-DORIN")
	equal(t, "GPUs", r.after(0).GPUs, want)
	equal(t, "inventory", r.inventory().GPUs, []topics.GPUInfo{info})
	r.switchOn("crash")
	got := r.after(time.Second)
	equal(t, "GPUs when NVML fails", got.GPUs, want)
	equal(t, "fault", got.GPUFault, "")

	r = gpuRig(t, "jetson-orin")
	equal(t, "with cards beside it", r.after(0).GPUs, []topics.GPU{stubGPU(0), stubGPU(1), want[0]})
}

func TestJetsonFallsBackFieldByField(t *testing.T) {
	r := newRig(t, "jetson-orin", func(r *rig, h *host) { h.NVMLHelper = r.path("outvane-nvml") })
	r.write("proc/driver/nvidia/version", "")
	r.remove("sys/class/devfreq/17000000.gpu/device/load")
	r.program(`while read x; do echo '{"gpus":[{"uuid":"GPU-9","model":"NVIDIA Thor","usagePercent":0,"celsius":44,"powerWatts":3,"memoryTotalBytes":9}]}'; done`)
	equal(t, "GPUs", r.after(0).GPUs, []topics.GPU{
		{UUID: "tegra", UsagePercent: new(0.0), Celsius: new(50.0), PowerWatts: new(3.0), ClockHertz: new(int64(918e6))},
	})
}

// A killed agent closes the pipe just as this test does.
func TestHungProgramEndsWithItsInput(t *testing.T) {
	r := gpuRig(t, "x86")
	r.switchOn("hang")
	p, err := startNVMLProcess(r.path("outvane-nvml"))
	must(t, err)
	defer p.kill()
	p.ask()
	eventually(t, "NVML hangs", func() bool { return exists(r.path("control/hanging")) })
	must(t, p.input.Close())
	eventually(t, "it ends", p.gone)
}

func TestProgramIsFoundOnPath(t *testing.T) {
	r := gpuRig(t, "x86")
	t.Setenv("PATH", r.dir)
	r.host.NVMLHelper = ""
	equal(t, "measured", measured(r.after(0)), true)
}

func TestOnce(t *testing.T) {
	r := gpuRig(t, "x86")
	once := func() (a gpuwire.Answer, errorText string, status int) {
		var stderr bytes.Buffer
		cmd := exec.Command(r.path("outvane-nvml"), "--once")
		cmd.Stderr = &stderr
		if out, _ := cmd.Output(); len(out) > 0 {
			must(t, json.Unmarshal(out, &a))
		}
		return a, stderr.String(), cmd.ProcessState.ExitCode()
	}
	a, _, status := once()
	equal(t, "status", status, 0)
	equal(t, "GPUs", a.GPUs, []gpuwire.GPU{{Model: "Stub T4", GPU: stubGPU(0)}, {Model: "Stub L4", GPU: stubGPU(1)}})

	r.switchOn("lost")
	a, errorText, status := once()
	equal(t, "status", status, 1)
	equal(t, "errorText", errorText, "outvane-nvml: GPU 1: GPU is lost\n")
	equal(t, "the other GPU", a.GPUs[0].GPU, stubGPU(0))

	r.remove("stub.so")
	if _, errorText, status = once(); status != 1 || !strings.Contains(errorText, "install the NVIDIA driver") {
		t.Errorf("without the library: status %d, %q", status, errorText)
	}
}
