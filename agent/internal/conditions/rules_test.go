package conditions

import (
	"errors"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

func memoryAt(percent int64) Input {
	return Input{Readings: topics.Readings{Memory: &topics.Memory{TotalBytes: 100, AvailableBytes: 100 - percent}}}
}

func mount(path string, percent int64) topics.Filesystem {
	return topics.Filesystem{Mount: path, TotalBytes: 105, UsedBytes: percent, AvailableBytes: 100 - percent}
}

func readOnlyMount(path string) topics.Filesystem {
	fs := mount(path, 100)
	fs.ReadOnly = true
	return fs
}

func mounts(fs ...topics.Filesystem) Input { return Input{Readings: topics.Readings{Filesystems: fs}} }

func TestMemory(t *testing.T) {
	const low = "LowMemory memory: use reached 95%"
	last := play(t, fresh(), topics.MemoryPressure,
		step{memoryAt(94), "healthy"}, step{memoryAt(95), "! " + low}, step{memoryAt(99), low}, step{memoryAt(90), low})
	play(t, restarted(last), topics.MemoryPressure,
		step{memoryAt(92), low}, step{memoryAt(89), "! healthy"}, step{memoryAt(94), "healthy"})
}

func TestPIDs(t *testing.T) {
	at := func(used, limit int64) Input {
		return Input{Readings: topics.Readings{PIDs: &topics.PIDs{Used: used, Limit: limit}}}
	}
	play(t, fresh(), topics.PIDPressure,
		step{at(5, 0), "absent"}, step{at(900, 1000), "! LowPIDs process ids: use reached 90%"}, step{at(849, 1000), "! healthy"})
}

func TestDisk(t *testing.T) {
	const data = "LowDiskSpace /data: space in use reached 90%"
	crowded := mount("/", 10)
	crowded.Inodes = &topics.Inodes{Total: 100, Free: 5}
	play(t, fresh(), topics.DiskPressure,
		step{mounts(mount("/", 88), readOnlyMount("/snap")), "healthy"},
		step{mounts(mount("/", 88), mount("/data", 90)), "! " + data},
		step{mounts(mount("/", 88)), data},
		step{mounts(mount("/", 95), mount("/data", 86)), data},
		step{mounts(crowded, mount("/data", 50)), "LowInodes /: inodes in use reached 95%"})

	// A mount that is near its threshold, and never crossed it, keeps nothing true.
	play(t, fresh(), topics.DiskPressure,
		step{mounts(mount("/", 88), mount("/data", 90)), "! " + data},
		step{mounts(mount("/", 88), mount("/data", 10)), "! healthy"})
}

func TestThermal(t *testing.T) {
	at := func(name string, celsius, critical float64) Input {
		return Input{Readings: topics.Readings{Temperatures: []topics.Temperature{{Sensor: name, Celsius: celsius, CriticalCelsius: &critical}}}}
	}
	limits := Defaults()
	limits.IgnoreSensors = []string{"liar"}
	play(t, withLimits(limits, Checkpoint{}), topics.ThermalPressure,
		step{at("liar", 127, 0), "healthy"},
		step{at("cpu", 84, 0), "healthy"},
		step{at("cpu", 85, 110), "! Hot cpu: temperature reached 85 °C"},
		step{at("cpu", 80, 110), "Hot cpu: temperature reached 85 °C"},
		step{at("cpu", 79, 110), "! healthy"},
		step{at("nvme", 70, 74.85), "! Hot nvme: temperature reached 69.85 °C"})

	pi := func(throttled, lowVoltage bool) Input {
		return Input{Readings: topics.Readings{Throttled: &throttled, UnderVoltage: &lowVoltage}}
	}
	play(t, fresh(), topics.ThermalPressure,
		step{pi(true, true), "healthy"}, step{pi(true, false), "! Throttled board: slowed down to shed heat"})

	slowed := func(reason string) Input {
		return Input{Readings: topics.Readings{GPUs: []topics.GPU{{UUID: "GPU-a", ThrottleReasons: []string{reason}}}}}
	}
	play(t, fresh(), topics.ThermalPressure,
		step{slowed("SwPowerCap"), "healthy"}, step{slowed("HwThermalSlowdown"), "! Throttled GPU-a: slowed down to shed heat"})
}

func TestUnderVoltageMustStayAway(t *testing.T) {
	const low = "LowVoltage power supply: the voltage dropped too low; check the supply and its cable"
	on, off := Input{Readings: topics.Readings{UnderVoltage: new(true)}}, Input{Readings: topics.Readings{UnderVoltage: new(false)}}
	play(t, fresh(), topics.UnderVoltage,
		step{off, "healthy"}, step{on, "! " + low}, step{off, low}, step{on, low}, step{off, low}, step{off, "! healthy"})
}

func TestReadOnly(t *testing.T) {
	const turned = `TurnedReadOnly /data: was writable and is now read-only`
	writable, broken := mounts(readOnlyMount("/"), mount("/data", 1)), mounts(readOnlyMount("/"), readOnlyMount("/data"))
	healthy := play(t, fresh(), topics.ReadOnlyFilesystem, step{writable, "healthy"})

	// It comes up read-only after a reboot, and is still at fault after another.
	faulty := play(t, restarted(healthy), topics.ReadOnlyFilesystem, step{broken, "! " + turned})
	play(t, restarted(faulty), topics.ReadOnlyFilesystem,
		step{broken, turned}, step{mounts(readOnlyMount("/")), turned}, step{writable, "! healthy"}, step{broken, "! " + turned})

	limits := Defaults()
	limits.ReadOnlyMounts = []string{"/data"}
	play(t, withLimits(limits, faulty), topics.ReadOnlyFilesystem, step{broken, "! healthy"})

	// Long after a stick was pulled, a read-only one in its place is no fault.
	gone := step{mounts(readOnlyMount("/")), "healthy"}
	play(t, restarted(healthy), topics.ReadOnlyFilesystem, gone, gone, gone, gone, gone, gone, step{broken, "healthy"})
}

func TestGPU(t *testing.T) {
	with := func(driver string, gpus ...topics.GPU) Input {
		return Input{Readings: topics.Readings{GPUFault: driver, GPUs: gpus}}
	}
	a := topics.GPU{UUID: "GPU-a"}
	play(t, fresh(), topics.GPUFault,
		step{with(""), "absent"},
		step{with("no answer for 5s"), "! DriverFault GPU driver: no answer for 5s"},
		step{with("no answer for 15s"), "DriverFault GPU driver: no answer for 5s"},
		step{with("", a, topics.GPU{UUID: "GPU-b", Fault: "lost"}), "GPULost GPU-b: lost"},
		step{with("", a, topics.GPU{UUID: "GPU-b", UncorrectedECCErrors: new(int64(0))}), "! healthy"},
		step{with("", topics.GPU{UUID: "GPU-b", UncorrectedECCErrors: new(int64(1))}),
			"! MemoryErrors GPU-b: has had uncorrected ECC errors since the driver loaded"})
}

func TestClock(t *testing.T) {
	const far = "ClockOffset clock: its distance from the bridge's reached 10s"
	kernel := func(synchronized bool) Input {
		return Input{Readings: topics.Readings{ClockSynchronized: &synchronized}}
	}
	off := func(d time.Duration) Input {
		in := kernel(false)
		in.ClockOffset = &d
		return in
	}
	last := play(t, fresh(), topics.ClockUnsynchronized,
		step{kernel(false), "absent"}, step{kernel(false), "absent"},
		step{kernel(false), "! NoTimeSource clock: the kernel says that nothing keeps it in time"},
		step{off(time.Second), "! healthy"}, step{off(-time.Hour), "! " + far}, step{off(6 * time.Second), far})
	play(t, restarted(last), topics.ClockUnsynchronized,
		step{kernel(true), far}, step{off(time.Minute), far}, step{off(4 * time.Second), "! healthy"})
}

func TestBuffer(t *testing.T) {
	play(t, fresh(), topics.BufferPressure,
		step{Input{BufferFill: 0.79}, "healthy"},
		step{Input{BufferFill: 0.8}, "! BufferFilling buffer: use reached 80%"},
		step{Input{BufferFill: 0.7}, "! healthy"},
		step{Input{BufferError: errors.New("no space left")}, "! BufferWriteFailed buffer: no space left"},
		step{Input{}, "! healthy"})
}

func TestCertificate(t *testing.T) {
	in := func(days int) Input { return Input{CertificateExpiry: epoch.AddDate(0, 0, days)} }
	play(t, fresh(), "CertificateExpiring",
		step{Input{}, "absent"}, step{in(31), "healthy"},
		step{in(-1), "! RenewalDue client certificate: valid until 2025-12-31T00:00:00Z"},
		step{in(7), "RenewalDue client certificate: valid until 2026-01-08T00:00:00Z"},
		step{in(365), "! healthy"})
}

func TestHistoryRefused(t *testing.T) {
	const kept = "RecordsKept history receiver: 400: sample too old, at 12:00"
	play(t, fresh(), topics.HistoryRefused,
		step{Input{}, "healthy"},
		step{Input{HistoryRefusal: "400: sample too old, at 12:00"}, "! " + kept},
		step{Input{HistoryRefusal: "400: sample too old, at 12:01"}, kept},
		step{Input{}, "! healthy"})
}
