package rollout

import (
	"testing"
	"time"
)

func TestNewAndReturningDevicesGetTheStableRevisionDuringAHalt(t *testing.T) {
	r := newRig(t, 3, `{soak: 5s}`)
	r.boxes["d0"].link = Offline
	r.edit("")
	r.breaks(fails)
	r.until(halted)
	r.restart()
	r.boxes["d0"].link, r.boxes["new"] = Online, &box{link: Online}
	r.run(time.Minute)
	r.wantOn(1, 3)
}

// mostlyMissed returns a fleet whose stable generation, 2, fails on all but the two devices that were online for its waves.
func mostlyMissed(t *testing.T) *rig {
	r := newRig(t, 20, `{soak: 5s}`)
	r.edit("")
	r.breaks(fails)
	for name, b := range r.boxes {
		if b.link = Offline; name == "d0" || name == "d1" {
			b.link, b.react = Online, nil
		}
	}
	r.until(complete)
	r.restart()
	for _, b := range r.boxes {
		b.link = Online
	}
	r.run(time.Minute)
	return r
}

func TestAFleetThatWasMostlyOfflineCatchesUpByDegrees(t *testing.T) {
	r := mostlyMissed(t)
	r.want("Complete, 2 updated, 16 waiting, 2 failed, Failed, Failed")
	r.Resume = "once"
	r.run(time.Minute)
	r.wantOn(2, 6)
}

func TestNoEditSendsTheStableRevisionToAllThatLagAtOnce(t *testing.T) {
	for name, edit := range map[string]func(*rig){
		"a new selector": func(r *rig) { r.reselect("site") },
		"an undo": func(r *rig) {
			r.edit("")
			r.step()
			r.Undo = "3:2"
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := mostlyMissed(t)
			edit(r)
			r.step()
			r.restart()
			r.run(time.Minute)
			r.wantOn(1, 15)

			r.edit("")
			r.until(complete)
			r.wantOn(r.Generation, 20)
		})
	}
}
