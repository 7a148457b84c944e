package hw

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/topics"
)

var builtDir string // TestMain removes it

var builtProgram = sync.OnceValues(func() (path string, err error) {
	if builtDir, err = os.MkdirTemp("", "outvane-nvml"); err != nil {
		return "", err
	}
	path = builtDir + "/outvane-nvml"
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "../cmd/outvane-nvml")
	build.Env = append(os.Environ(), "CGO_ENABLED=1")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out[max(0, len(out)-2000):])
	}
	return path, nil
})

// gpuRig has a driver loaded, and runs the real outvane-nvml on the stub library.
func gpuRig(t *testing.T, board string, defines ...string) *rig {
	t.Helper()
	program, err := builtProgram()
	must(t, err)
	r := newRig(t, board, func(r *rig, h *host) { h.NVMLHelper = r.path("outvane-nvml") })
	r.write("proc/driver/nvidia/version", "NVRM version: 550.54.15\n")
	r.write("control/starts", "")
	r.program(fmt.Sprintf("exec '%s' --library '%s' \"$@\"", program, r.path("stub.so")))
	args := append(defines, "-shared", "-fPIC", "-DCONTROL="+strconv.Quote(r.path("control")), "-o", r.path("stub.so"), "testdata/nvml_stub.c")
	if out, err := exec.Command("gcc", args...).CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v: %s", err, out)
	}
	return r
}

// program makes a shell command the rig's outvane-nvml.
func (r *rig) program(command string) {
	r.write("outvane-nvml", "#!/bin/sh\n"+command+"\n")
	must(r.t, os.Chmod(r.path("outvane-nvml"), 0o755))
}

func (r *rig) switchOn(name string)  { r.write("control/"+name, "") }
func (r *rig) switchOff(name string) { r.remove("control/" + name) }

// starts returns the id of each process that has initialised the stub.
func (r *rig) starts() (pids []int) {
	data, err := os.ReadFile(r.path("control/starts"))
	must(r.t, err)
	for word := range strings.FieldsSeq(string(data)) {
		pid, err := strconv.Atoi(word)
		must(r.t, err)
		pids = append(pids, pid)
	}
	return pids
}

func alive(pid int) bool { return unix.Kill(pid, 0) == nil }

// awaitExit waits until the latest process has been reaped and its end noticed.
func (r *rig) awaitExit() {
	pids := r.starts()
	eventually(r.t, "outvane-nvml ends", func() bool { return !alive(pids[len(pids)-1]) })
}

// until moves the clock on once, then samples until ok.
func (r *rig) until(d time.Duration, what string, ok func(topics.Readings) bool) (got topics.Readings) {
	r.t.Helper()
	eventually(r.t, what, func() bool {
		got, d = r.after(d), 0
		return ok(got)
	})
	return got
}

func measured(got topics.Readings) bool {
	return len(got.GPUs) == 2 && got.GPUs[0].Celsius != nil && got.GPUs[1].Celsius != nil
}

func stubGPU(i int) topics.GPU {
	return topics.GPU{
		UUID: "GPU-" + strconv.Itoa(i), UsagePercent: new(float64(40 + i)),
		MemoryTotalBytes: new(int64(16 << 30)), MemoryUsedBytes: new(int64(2 << 30)),
		Celsius: new(61.0), PowerWatts: new(35.4),
		ClockHertz: new(int64(1590e6)), MemoryClockHertz: new(int64(5001e6)),
		ThrottleReasons:    []string{"HwThermalSlowdown", "SwPowerCap"},
		CorrectedECCErrors: new(int64(5)), UncorrectedECCErrors: new(int64(0)),
	}
}

func stubInfos(faults ...string) []topics.GPUInfo {
	return []topics.GPUInfo{
		{UUID: "GPU-0", Model: "Stub T4", DriverVersion: "550.54.15", MemoryBytes: 16 << 30, Fault: faults[0]},
		{UUID: "GPU-1", Model: "Stub L4", DriverVersion: "550.54.15", MemoryBytes: 16 << 30, Fault: faults[1]},
	}
}
