package conditions

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

func booted(in Input) Input {
	in.BootID = "next"
	return in
}

func sensors(celsius map[string]float64) (in Input) {
	for _, name := range []string{"cpu", "nvme"} {
		if value, read := celsius[name]; read {
			in.Readings.Temperatures = append(in.Readings.Temperatures, topics.Temperature{Sensor: name, Celsius: value})
		}
	}
	return in
}

const (
	hot      = "Hot nvme: temperature reached 85 °C"
	vanished = "ReadingMissing nvme: no reading; before that, temperature reached 85 °C"
)

func TestAHotSensorThatVanishesIsUnknown(t *testing.T) {
	gone, cool := sensors(map[string]float64{"cpu": 40}), sensors(map[string]float64{"cpu": 40, "nvme": 40})
	steps := []step{{sensors(map[string]float64{"cpu": 40, "nvme": 90}), "! " + hot}, {gone, hot}, {gone, "! " + vanished}}
	last := play(t, fresh(), topics.ThermalPressure, append(steps, slices.Repeat([]step{{gone, vanished}}, 100)...)...)

	play(t, restarted(last), topics.ThermalPressure, step{gone, vanished}, step{Input{}, vanished}, step{cool, "! healthy"})
	play(t, restarted(last), topics.ThermalPressure, step{sensors(map[string]float64{"nvme": 82}), "! " + hot})
	play(t, restarted(last), topics.ThermalPressure, step{booted(gone), vanished}, step{booted(gone), "! healthy"})
	play(t, restarted(last), topics.ThermalPressure,
		step{booted(gone), vanished}, step{booted(sensors(map[string]float64{"nvme": 90})), "! " + hot},
		step{booted(gone), hot}, step{booted(gone), "! " + vanished}, step{booted(gone), vanished})
	limits := Defaults()
	limits.IgnoreSensors = []string{"nvme"}
	play(t, withLimits(limits, last), topics.ThermalPressure, step{gone, "! healthy"})
}

func TestASecondFaultOutlastsTheFirst(t *testing.T) {
	const first = "Hot cpu: temperature reached 85 °C"
	last := play(t, fresh(), topics.ThermalPressure, step{sensors(map[string]float64{"cpu": 90, "nvme": 90}), "! " + first})
	play(t, restarted(last), topics.ThermalPressure,
		step{sensors(map[string]float64{"cpu": 90}), first}, step{sensors(map[string]float64{"cpu": 40}), "! " + vanished})
}

func TestNoMissingReadingTurnsAFaultHealthy(t *testing.T) {
	e := fresh()
	e.Evaluate(mounts(mount("/boot", 1)))
	e.Evaluate(Input{Now: epoch, ClockOffset: new(time.Hour), Readings: topics.Readings{
		Memory: memoryAt(99).Readings.Memory, PIDs: &topics.PIDs{Used: 99, Limit: 100}, UnderVoltage: new(true), Throttled: new(true),
		Filesystems: []topics.Filesystem{mount("/data", 99), readOnlyMount("/boot")},
		GPUs:        []topics.GPU{{UUID: "GPU-a", Celsius: new(99.0), UncorrectedECCErrors: new(int64(1))}},
	}})
	e.Evaluate(Input{Now: epoch})
	later := Input{Now: epoch.AddDate(1, 0, 0), Readings: topics.Readings{Filesystems: []topics.Filesystem{mount("/", 1)}}}
	all, _ := e.Evaluate(later)
	const want = "ClockUnsynchronized DiskPressure GPUFault MemoryPressure PIDPressure ReadOnlyFilesystem ThermalPressure UnderVoltage"
	if got := strings.Join(slices.Sorted(slices.Values(e.Unknown())), " "); got != want {
		t.Errorf("unknown are %s", got)
	}
	for _, c := range all {
		// The first release's bridge, and the manual's jq recipe, read only the status.
		if strings.Contains(want, c.Type) && (!c.Unknown || !c.Status) {
			t.Errorf("got %+v", c)
		}
	}

	later.Mounts, later.NVMLOff = []string{"/"}, true
	all, _ = e.Evaluate(later)
	if now := byType(all); now[topics.DiskPressure].Status || now[topics.ReadOnlyFilesystem].Status || now[topics.GPUFault].Status {
		t.Errorf("what the config leaves out is still at fault: %+v", all)
	}
}

func TestTheFirstReleasesFaultsCarryOn(t *testing.T) {
	turned := Migrate([]topics.Condition{{
		Type: topics.ReadOnlyFilesystem, Status: true, Reason: "TurnedReadOnly", Message: `/data: was writable and is now read-only; watching "/" "/data"`,
	}}, "")
	play(t, restarted(turned), topics.ReadOnlyFilesystem,
		step{mounts(mount("/", 1)), "TurnedReadOnly /data: was writable and is now read-only"},
		step{mounts(readOnlyMount("/"), mount("/data", 1)), "TurnedReadOnly /: was writable and is now read-only"})

	old := Migrate([]topics.Condition{
		{Type: topics.ThermalPressure, Status: true, Reason: "Hot", Message: "nvme: temperature reached 85 °C"},
		{Type: topics.ReadOnlyFilesystem, Reason: "NoneTurnedReadOnly", Message: `watching "/data"`},
	}, "")
	gone := sensors(map[string]float64{"cpu": 40})
	play(t, restarted(old), topics.ThermalPressure, step{sensors(map[string]float64{"nvme": 82}), hot}, step{gone, hot}, step{gone, "! " + vanished})
	// That release's false alarm, from a sensor that this one never lists.
	play(t, restarted(old), topics.ThermalPressure, step{gone, "! " + vanished}, step{gone, "! healthy"})
	play(t, restarted(old), topics.ReadOnlyFilesystem,
		step{mounts(readOnlyMount("/data")), `! TurnedReadOnly /data: was writable and is now read-only`})
}
