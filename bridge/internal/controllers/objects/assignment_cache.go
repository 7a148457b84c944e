package objects

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/topics"
)

// assignmentCache indexes the fleet's assignment pages by object. It is fed by the cache of EdgeReports.
type assignmentCache struct {
	client *kube.Client

	mu    sync.Mutex
	pages map[topics.ObjectRef]map[types.UID]pages
}

func newAssignmentCache(client *kube.Client, cache *kube.Cache[*v1alpha1.EdgeReport], changed func(topics.ObjectRef)) *assignmentCache {
	r := &assignmentCache{client: client, pages: map[topics.ObjectRef]map[types.UID]pages{}}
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

// locate returns the object that a page is about. It rejects a page whose namespace or name is not what the bridge would give it.
func (r *assignmentCache) locate(page *v1alpha1.EdgeReport) (ref topics.ObjectRef, ok bool) {
	if page == nil || page.Spec.Assignment == nil {
		return ref, false
	}
	ref, err := topics.ParseObjectRef(page.Spec.Object)
	return ref, err == nil && page.Namespace == pageNamespace && page.Name == r.pageName(ref, page.Spec.UID, page.Spec.Assignment.Page)
}

// pageName differs by fleet, since an object that moves to another fleet must still be withdrawn from the old fleet's devices.
func (r *assignmentCache) pageName(ref topics.ObjectRef, uid types.UID, number int32) string {
	return reportName(ref, reportKey{uid + "/" + types.UID(r.client.Fleet), fmt.Sprint("assignment-", number)})
}

func (r *assignmentCache) refs() []topics.ObjectRef {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.pages))
}

// about returns, by UID, the pages of an object and of earlier objects of the same name.
func (r *assignmentCache) about(ref topics.ObjectRef) map[types.UID]pages {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := map[types.UID]pages{}
	for uid, p := range r.pages[ref] {
		found[uid] = maps.Clone(p)
	}
	return found
}

// save writes the pages that differ, and fails if old is out of date. Page 0 has the
// Fixed flag, and comes last, so that all of a Job's devices are saved before that is set.
func (r *assignmentCache) save(ctx context.Context, ref topics.ObjectRef, uid types.UID, old pages, record assignmentRecord) error {
	next := old.layOut(record)
	numbers := sets.List(sets.KeySet(old).Union(sets.KeySet(next)))
	for _, number := range slices.Backward(numbers) {
		if err := r.savePage(ctx, ref, uid, old[number], next[number]); err != nil {
			return err
		}
	}
	return nil
}

func (r *assignmentCache) savePage(ctx context.Context, ref topics.ObjectRef, uid types.UID, old *v1alpha1.EdgeReport, next *v1alpha1.AssignmentRecord) (err error) {
	client := r.client.Reports(pageNamespace)
	spec := v1alpha1.EdgeReportSpec{Object: ref.String(), UID: uid, Assignment: next}
	switch {
	case old == nil:
		_, err = client.Create(ctx, &v1alpha1.EdgeReport{Spec: spec, ObjectMeta: metav1.ObjectMeta{
			Name:   r.pageName(ref, uid, next.Page),
			Labels: map[string]string{v1alpha1.FleetLabel: r.client.Fleet, v1alpha1.AssignmentLabel: string(uid)},
		}}, strictCreate)
	case next == nil:
		err = kube.IgnoreGone(client.Delete(ctx, old.Name, *metav1.NewRVDeletionPrecondition(old.ResourceVersion)))
	default:
		if next.RecordUID = old.UID; !equality.Semantic.DeepEqual(next, old.Spec.Assignment) {
			_, err = client.Update(ctx, &v1alpha1.EdgeReport{ObjectMeta: *old.ObjectMeta.DeepCopy(), Spec: spec}, strictUpdate)
		}
	}
	return err
}
