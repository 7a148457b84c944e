package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/show"
)

// namesShown is how many devices a table names in one cell.
const namesShown = 5

// Sheet says how far the rollout has come, and which devices are failed, offline, unsupported or pinned. It warns of a status older than maxAge.
func (o *Object) Sheet(maxAge time.Duration) *show.Sheet {
	sheet := new(show.Sheet)
	sheet.Add("Object", "%s", o)
	if verified := o.Status.LastVerifiedTime; verified != nil && time.Since(verified.Time) > maxAge {
		sheet.Add("Verified", "%s ago, so this may no longer be true: check that a bridge runs", show.Age(time.Since(verified.Time)))
	}
	r := o.Status.Rollout
	if r == nil {
		addFaults(sheet, "At fault", o.Status.DevicesAtFault, int32(o.Status.Count()))
		return sheet
	}
	if o.undone() {
		sheet.Add("Revision", "%d, by an undo; the spec is revision %d", r.Revision, r.SpecRevision)
	} else if r.StableRevision != r.Revision && r.StableRevision != 0 {
		sheet.Add("Revision", "%d; the last complete one is %d", r.Revision, r.StableRevision)
	} else {
		sheet.Add("Revision", "%d", r.Revision)
	}
	sheet.Add("Phase", "%s", show.Join(": ", string(r.Phase), r.Message))
	if soaking(r) {
		sheet.Add("Soak", "%s of %s", show.Duration(float64(r.SoakedSeconds)), show.Duration(float64(r.SoakSeconds)))
	}
	sheet.Add("Devices", "%s", counts(r.RolloutCounts))
	addFaults(sheet, "Failed", r.Failures, r.Failed)
	if r.Excused > 0 {
		sheet.Add("Excused", "%d of those, by a resume", r.Excused)
	}
	sheet.AddList("Offline", o.devicesWith(v1alpha1.FaultStale, r.Offline))
	sheet.AddList("Unsupported", o.devicesWith(v1alpha1.FaultUnsupported, r.Unsupported))
	for _, p := range o.Status.Pinned {
		sheet.Add("Pinned", "a flag or a variable sets %s on %s", p.Setting, someOf(p.Devices, p.Count))
	}
	return sheet
}

func addFaults(sheet *show.Sheet, label string, faults []v1alpha1.DeviceFault, total int32) {
	for _, f := range faults {
		sheet.Add(label, "%s", show.Join(": ", f.Name, f.Reason, f.Message))
	}
	if more := int(total) - len(faults); more > 0 {
		sheet.Add(label, "and %d more", more)
	}
}

func (o *Object) devicesWith(reason string, total int32) string {
	var names []string
	for _, f := range o.Status.DevicesAtFault {
		if f.Reason == reason {
			names = append(names, f.Name)
		}
	}
	return someOf(names, total)
}

// someOf names the first few devices, and counts the rest of the total.
func someOf(names []string, total int32) string {
	names = names[:min(len(names), namesShown, int(total))]
	switch more := int(total) - len(names); {
	case more == 0:
		return strings.Join(names, ", ")
	case len(names) == 0:
		return show.Plural(total, "device")
	default:
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
}

// Waves lists the waves, past and to come.
func (o *Object) Waves() *show.Listing {
	list := show.NewListing("wave", "target", "state", "size", "sent", "updated", "failed", "devices")
	r := o.Status.Rollout
	if r == nil {
		return list
	}
	for i, w := range r.Waves {
		state := "Pending"
		if w.CompletionTime != nil || r.Phase == v1alpha1.RolloutComplete {
			state = string(v1alpha1.RolloutComplete)
		} else if int(r.Wave) == i+1 {
			if state = string(r.Phase); soaking(r) {
				state = "Soaking"
			}
		}
		list.Add(show.Int(i+1), show.String(w.Target), show.String(state), show.Int(w.Size), show.Int(w.Sent), show.Int(w.Updated), show.Int(w.Failed),
			show.Strings(w.Devices).Shown(someOf(w.Devices, w.Sent)))
	}
	return list
}

// History lists the stored revisions, oldest first.
func (o *Object) History() (*show.Listing, error) {
	list := show.NewListing("revision", "created", "outcome", "roles", "changeCause")
	for _, summary := range o.history() {
		r := o.Status.Rollout
		var roles []string
		for role, n := range map[string]int64{"spec": r.SpecRevision, "stable": r.StableRevision, "target": r.Revision} {
			if n == summary.Revision {
				roles = append(roles, role)
			}
		}
		slices.Sort(roles)
		list.Add(show.Int(summary.Revision), show.Time(summary.Time.Local()), show.String(summary.Outcome), show.Strings(roles), show.String(summary.ChangeCause))
	}
	return list, o.requireWaves()
}
