package objects

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/topics"
)

const (
	// pageNamespace can never be deleted, so the records outlast their object's namespace.
	pageNamespace = metav1.NamespaceDefault
	// pageDevices keeps each write small, however many devices an object has.
	pageDevices = 1000
)

// assignmentRecord says who was given one object. It is written before any device
// is told, so a cluster that is empty or restored takes back nothing that it did not give.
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

// copied reports whether a backup tool brought the pages here. Their object may be yet to come.
func (p pages) copied() bool {
	for _, page := range p {
		if uid := page.Spec.Assignment.RecordUID; uid != "" && uid != page.UID {
			return true
		}
	}
	return false
}

// created returns when the bridge first took the object up.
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

// assignmentRecords are those of the whole fleet, as the cache of EdgeReports has them.
type assignmentRecords struct {
	client *kube.Client

	mu    sync.Mutex
	pages map[topics.ObjectRef]map[types.UID]pages
}

func newAssignmentRecords(client *kube.Client, cache *kube.Cache[*v1alpha1.EdgeReport], changed func(topics.ObjectRef)) *assignmentRecords {
	r := &assignmentRecords{client: client, pages: map[topics.ObjectRef]map[types.UID]pages{}}
	cache.OnChange(func(old, current *v1alpha1.EdgeReport) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if ref, ok := r.locate(old); ok {
			all, uid := r.pages[ref], old.Spec.UID
			if delete(all[uid], old.Spec.Assignment.Page); len(all[uid]) == 0 {
				delete(all, uid)
			}
			if len(all) == 0 {
				delete(r.pages, ref)
			}
			changed(ref)
		}
		if ref, ok := r.locate(current); ok {
			if r.pages[ref] == nil {
				r.pages[ref] = map[types.UID]pages{}
			}
			all, uid := r.pages[ref], current.Spec.UID
			if all[uid] == nil {
				all[uid] = pages{}
			}
			all[uid][current.Spec.Assignment.Page] = current
			changed(ref)
		}
	})
	return r
}

// locate says what a page is about. One that is not where the bridge would put it is ignored.
func (r *assignmentRecords) locate(page *v1alpha1.EdgeReport) (ref topics.ObjectRef, ok bool) {
	if page == nil || page.Spec.Assignment == nil {
		return ref, false
	}
	ref, err := topics.ParseObjectRef(page.Spec.Object)
	return ref, err == nil && page.Namespace == pageNamespace && page.Name == r.pageName(ref, page.Spec.UID, page.Spec.Assignment.Page)
}

// pageName differs by fleet, since an object that moves must still be taken from its old devices.
func (r *assignmentRecords) pageName(ref topics.ObjectRef, uid types.UID, number int32) string {
	return recordName(ref, slot{uid + "/" + types.UID(r.client.Fleet), fmt.Sprint("assignment-", number)})
}

func (r *assignmentRecords) refs() []topics.ObjectRef {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.pages))
}

// about returns the pages of an object and of its earlier namesakes.
func (r *assignmentRecords) about(ref topics.ObjectRef) map[types.UID]pages {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := map[types.UID]pages{}
	for uid, p := range r.pages[ref] {
		found[uid] = maps.Clone(p)
	}
	return found
}

// save writes the pages that differ, and fails if old is out of date. Page 0
// comes last, so that a Job's devices are all there once it says that they are fixed.
func (r *assignmentRecords) save(ctx context.Context, ref topics.ObjectRef, uid types.UID, old pages, record assignmentRecord) error {
	next := old.layOut(record)
	numbers := sets.List(sets.KeySet(old).Union(sets.KeySet(next)))
	for _, number := range slices.Backward(numbers) {
		if err := r.savePage(ctx, ref, uid, old[number], next[number]); err != nil {
			return err
		}
	}
	return nil
}

func (r *assignmentRecords) savePage(ctx context.Context, ref topics.ObjectRef, uid types.UID, old *v1alpha1.EdgeReport, next *v1alpha1.AssignmentRecord) (err error) {
	client := r.client.Reports(pageNamespace)
	spec := v1alpha1.EdgeReportSpec{Object: ref.String(), UID: uid, Assignment: next}
	switch {
	case old == nil:
		// Strict, so that a CRD which lacks the field refuses the record rather than keeps it empty.
		_, err = client.Create(ctx, &v1alpha1.EdgeReport{Spec: spec, ObjectMeta: metav1.ObjectMeta{
			Name:   r.pageName(ref, uid, next.Page),
			Labels: map[string]string{v1alpha1.FleetLabel: r.client.Fleet, v1alpha1.AssignmentLabel: string(uid)},
		}}, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	case next == nil:
		err = kube.IgnoreGone(client.Delete(ctx, old.Name, *metav1.NewRVDeletionPrecondition(old.ResourceVersion)))
	default:
		if next.RecordUID = old.UID; !equality.Semantic.DeepEqual(next, old.Spec.Assignment) {
			_, err = client.Update(ctx, &v1alpha1.EdgeReport{ObjectMeta: *old.ObjectMeta.DeepCopy(), Spec: spec}, metav1.UpdateOptions{})
		}
	}
	return err
}
