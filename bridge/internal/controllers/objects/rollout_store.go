package objects

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/rollout"
	"github.com/outvane/outvane/topics"
)

// rolloutStore keeps rollouts and revisions in EdgeReports, beside their objects.
type rolloutStore struct {
	client *kube.Client

	mu sync.Mutex
	// cached holds each object's records by name. It serves only to find those to delete: no rollout decision rests on a cache.
	cached map[topics.ObjectRef]map[string]*v1alpha1.EdgeReport
}

// savedRollout is one object's rollout state machine, and the EdgeReports in which it is saved.
type savedRollout struct {
	*rollout.Machine
	uid       types.UID
	record    *v1alpha1.EdgeReport            // nil until the first is saved
	revisions map[string]*v1alpha1.EdgeReport // by name
}

func newRolloutStore(client *kube.Client, cache *kube.Cache[*v1alpha1.EdgeReport], changed func(topics.ObjectRef)) *rolloutStore {
	s := &rolloutStore{client: client, cached: map[topics.ObjectRef]map[string]*v1alpha1.EdgeReport{}}
	cache.OnChange(func(old, current *v1alpha1.EdgeReport) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if ref, ok := s.locate(old); ok {
			if delete(s.cached[ref], old.Name); len(s.cached[ref]) == 0 {
				delete(s.cached, ref)
			}
		}
		if ref, ok := s.locate(current); ok {
			if s.cached[ref] == nil {
				s.cached[ref] = map[string]*v1alpha1.EdgeReport{}
			}
			if s.cached[ref][current.Name] = current; old == nil {
				changed(ref)
			}
		}
	})
	return s
}

// locate returns the object that a record is about. It rejects a record whose namespace or name is not what the bridge would give it.
func (s *rolloutStore) locate(report *v1alpha1.EdgeReport) (ref topics.ObjectRef, ok bool) {
	if report == nil || report.Spec.Rollout == nil && report.Spec.Revision == nil {
		return ref, false
	}
	ref, err := topics.ParseObjectRef(report.Spec.Object)
	return ref, err == nil && report.Namespace == reportNamespace(ref) && report.Name == s.name(ref, report.Spec.UID, report.Spec.Revision)
}

// name returns the name of a revision's EdgeReport, or of the rollout's if revision is nil. A revision's name depends on
// its digest, so that a revision which a crash left out of the record is never mistaken for a later one of the same number.
func (s *rolloutStore) name(ref topics.ObjectRef, uid types.UID, revision *v1alpha1.RevisionRecord) string {
	key := reportKey{uid + "/" + types.UID(s.client.Fleet), "rollout"}
	if revision != nil {
		key = reportKey{key.uid + "/" + types.UID(revision.Digest), fmt.Sprint("revision-", revision.Revision)}
	}
	return reportName(ref, key)
}

func (s *rolloutStore) refs() []topics.ObjectRef {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.cached))
}

func (s *rolloutStore) about(ref topics.ObjectRef) []*v1alpha1.EdgeReport {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.cached[ref]))
}

// load reads a rollout from the API server, since with a lagging cache a wave could be picked twice. held says that devices have the object.
func (s *rolloutStore) load(ctx context.Context, ref topics.ObjectRef, uid types.UID, held bool) (*savedRollout, error) {
	list, err := s.client.Reports(reportNamespace(ref)).List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.RolloutLabel + "=" + string(uid)})
	if err != nil {
		return nil, err
	}
	saved := &savedRollout{Machine: rollout.New(held), uid: uid, revisions: map[string]*v1alpha1.EdgeReport{}}
	var contents []v1alpha1.RevisionRecord
	for _, report := range list.Items {
		switch about, ok := s.locate(&report); {
		case !ok || about != ref || report.Spec.UID != uid:
		case report.Spec.Revision != nil:
			saved.revisions[report.Name], contents = &report, append(contents, *report.Spec.Revision)
		default:
			saved.record = &report
		}
	}
	if saved.record != nil {
		saved.Machine = rollout.Restore(*saved.record.Spec.Rollout, contents)
	}
	return saved, nil
}

// save writes the new revisions, then the record that refers to them, and then deletes the
// revisions that the record no longer refers to. It fails if another bridge has written the record.
func (s *rolloutStore) save(ctx context.Context, ref topics.ObjectRef, owner *unstructured.Unstructured, saved *savedRollout, record *v1alpha1.RolloutRecord) (err error) {
	unused := maps.Clone(saved.revisions)
	for _, revision := range saved.Revisions() {
		name := s.name(ref, saved.uid, &revision)
		if delete(unused, name); saved.revisions[name] == nil {
			if saved.revisions[name], err = s.create(ctx, ref, owner, v1alpha1.EdgeReportSpec{Revision: &revision}); err != nil {
				return err
			}
		}
	}
	if saved.record == nil {
		saved.record, err = s.create(ctx, ref, owner, v1alpha1.EdgeReportSpec{Rollout: record})
	} else {
		saved.record.Spec.Rollout = record
		saved.record, err = s.client.Reports(reportNamespace(ref)).Update(ctx, saved.record, strictUpdate)
	}
	if err != nil {
		return err
	}
	for name, report := range unused {
		if err := s.delete(ctx, report); err != nil {
			return err
		}
		delete(saved.revisions, name)
	}
	return nil
}

func (s *rolloutStore) create(ctx context.Context, ref topics.ObjectRef, owner *unstructured.Unstructured, spec v1alpha1.EdgeReportSpec) (*v1alpha1.EdgeReport, error) {
	spec.Object, spec.UID = ref.String(), owner.GetUID()
	return s.client.Reports(reportNamespace(ref)).Create(ctx, &v1alpha1.EdgeReport{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name:            s.name(ref, spec.UID, spec.Revision),
		Labels:          map[string]string{v1alpha1.FleetLabel: s.client.Fleet, v1alpha1.RolloutLabel: string(spec.UID)},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: ref.Name, UID: spec.UID}},
	}}, strictCreate)
}

func (s *rolloutStore) delete(ctx context.Context, report *v1alpha1.EdgeReport) error {
	err := s.client.Reports(report.Namespace).Delete(ctx, report.Name, *metav1.NewPreconditionDeleteOptions(string(report.UID)))
	if apierrors.IsConflict(err) {
		return nil // another EdgeReport has taken the name
	}
	return kube.IgnoreGone(err)
}
