package objects

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
)

const (
	// pageNamespace can never be deleted, so the records outlast their object's namespace.
	pageNamespace = metav1.NamespaceDefault
	// pageDevices keeps each write small, however many devices an object has.
	pageDevices = 1000
)

// assignmentRecord lists the devices that were given one object, as in [v1alpha1.AssignmentRecord]. It is saved before
// any device is told, so a cluster that is empty or restored withdraws only what it has a record of giving.
type assignmentRecord struct {
	stored             bool
	devices, withdrawn sets.Set[string]
	selector           string
	fixed              bool
}

// pages are the EdgeReports that hold one assignmentRecord, by number.
type pages map[int32]*v1alpha1.EdgeReport

func (p pages) record() assignmentRecord {
	r := assignmentRecord{devices: sets.New[string](), withdrawn: sets.New[string]()}
	for number, page := range p {
		a := page.Spec.Assignment
		r.devices.Insert(a.Devices...)
		r.withdrawn.Insert(a.Withdrawn...)
		if number == 0 {
			r.stored, r.selector, r.fixed = true, a.Selector, a.Fixed
		}
	}
	return r
}

// copied reports whether a backup tool recreated the pages, under new UIDs. It may not have restored their object yet.
func (p pages) copied() bool {
	for _, page := range p {
		if uid := page.Spec.Assignment.RecordUID; uid != "" && uid != page.UID {
			return true
		}
	}
	return false
}

// created returns when the object's record was first saved, or zero.
func (p pages) created() time.Time {
	if p[0] == nil {
		return time.Time{}
	}
	return p[0].CreationTimestamp.Time
}

// layOut spreads a record over pages. Each device stays on the page that it is on.
func (p pages) layOut(r assignmentRecord) map[int32]*v1alpha1.AssignmentRecord {
	next := map[int32]*v1alpha1.AssignmentRecord{}
	unplaced := r.devices.Union(r.withdrawn)
	place := func(number int32, name string) {
		page := cmp.Or(next[number], &v1alpha1.AssignmentRecord{Page: number})
		if next[number] = page; r.devices.Has(name) {
			page.Devices = append(page.Devices, name)
		} else {
			page.Withdrawn = append(page.Withdrawn, name)
		}
		unplaced.Delete(name)
	}
	if r.stored || len(unplaced) > 0 {
		next[0] = &v1alpha1.AssignmentRecord{Selector: r.selector, Fixed: r.fixed}
	}
	for _, number := range slices.Sorted(maps.Keys(p)) {
		for _, name := range slices.Concat(p[number].Spec.Assignment.Devices, p[number].Spec.Assignment.Withdrawn) {
			if unplaced.Has(name) {
				place(number, name)
			}
		}
	}
	var number int32
	for _, name := range sets.List(unplaced) {
		for next[number] != nil && len(next[number].Devices)+len(next[number].Withdrawn) >= pageDevices {
			number++
		}
		place(number, name)
	}
	for _, page := range next {
		slices.Sort(page.Devices)
		slices.Sort(page.Withdrawn)
	}
	return next
}
