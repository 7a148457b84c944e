package fleet

import (
	"slices"
	"testing"
	"time"
)

func TestEachDeviceIsCheckedOnTimeWhileOthersComeAndGo(t *testing.T) {
	r := newRig(t)
	for _, r.device = range []string{"c", "a", "d", "b"} {
		r.join()
		r.pass(2 * time.Second)
	}
	listed := func(want ...string) {
		t.Helper()
		var names []string
		for d := range r.Devices() {
			names = append(names, d.Name)
		}
		if !slices.Equal(names, want) {
			t.Errorf("the devices are %v, want %v", names, want)
		}
	}
	listed("a", "b", "c", "d")
	r.Forget("c")
	listed("a", "b", "d")
	r.Expect("e", time.Hour, Pending)
	listed("a", "b", "d", "e")

	r.device = "a"
	r.turns(Lost, 24*time.Second)
	for _, r.device = range []string{"d", "b"} {
		r.turns(Lost, 2*time.Second-TickPeriod)
	}
}

func TestADeviceThatIsAwaitedMakesNoOtherDue(t *testing.T) {
	r := newRig(t).join()
	r.Expect("awaited", time.Hour, Pending)
	r.pass(time.Second)
	due := slices.DeleteFunc(slices.Clone(r.checks), func(c check) bool { return c.due > r.sinceStart(r.now.Add(10*time.Second)) })
	if len(due) != 1 || due[0].device.Name != "awaited" {
		t.Errorf("%d devices are due in the next ten seconds", len(due))
	}
}
