package conditions

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/outvane/outvane/topics"
)

// The test of hw keeps the file equal to what it reads from its trees of odd machines.
func TestOddMachines(t *testing.T) {
	lines, err := os.ReadFile("../../../hw/testdata/odd.jsonl")
	if err != nil || len(lines) == 0 {
		t.Fatal("no machines: ", err)
	}
	for line := range strings.Lines(string(lines)) {
		var machine struct {
			Tree, Conditions string
			Readings         topics.Readings
		}
		if err := json.Unmarshal([]byte(line), &machine); err != nil {
			t.Fatal(err)
		}
		all, _ := fresh().Evaluate(Input{Now: epoch, Readings: machine.Readings})
		var faults []string
		for _, c := range all {
			if !c.Healthy() {
				faults = append(faults, c.Type)
			}
		}
		if got := strings.Join(faults, ", "); got != machine.Conditions {
			t.Errorf("%s: got %q, want %q", machine.Tree, got, machine.Conditions)
		}
	}
}

func TestMountMissing(t *testing.T) {
	const gone = "NotMounted /data: nothing is mounted there"
	data := func(mounted bool) Input {
		return Input{StorageMount: "/data", Readings: topics.Readings{ListedMounts: []topics.ListedMount{{Mount: "/data", Mounted: mounted}}}}
	}
	last := play(t, fresh(), topics.MountMissing, step{mounts(mount("/", 1)), "absent"}, step{data(true), "healthy"}, step{data(false), "! " + gone})
	play(t, restarted(last), topics.MountMissing,
		step{Input{StorageMount: "/data"}, gone},
		step{Input{Mounts: []string{"/data"}}, "! ReadingMissing /data: no reading; before that, nothing is mounted there"},
		step{data(true), "! healthy"})
	play(t, restarted(last), topics.MountMissing, step{Input{}, "absent"})
}

func TestDiskWear(t *testing.T) {
	disk := func(used *float64, failing *bool) Input {
		return Input{Readings: topics.Readings{Wear: []topics.Wear{{Disk: "mmcblk0", LifeUsedPercent: used, Failing: failing, Warning: "few spares"}}}}
	}
	play(t, fresh(), topics.DiskWear,
		step{disk(nil, nil), "absent"},
		step{disk(new(70.0), new(false)), "healthy"},
		step{disk(new(80.0), new(false)), "! LifeUsed mmcblk0: 80% of its rated life is used"},
		step{disk(new(90.0), new(true)), "LifeUsed mmcblk0: 90% of its rated life is used"},
		step{disk(new(0.0), new(true)), "DiskWarns mmcblk0: few spares"},
		step{disk(new(0.0), new(false)), "! healthy"})
}
