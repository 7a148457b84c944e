package objects

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/topics"
)

// memory is the fleet's EdgeReports. It shows only what the API server has
// confirmed through the cache, so what is read from it survives the bridge.
type memory struct {
	client   *kube.Client
	cache    *kube.Cache[*v1alpha1.EdgeReport]
	discards *kube.Queue[version]

	mu      sync.Mutex
	records map[topics.ObjectRef]records
}

// records are the EdgeReports about one object and its namesakes.
type records map[slot]*v1alpha1.EdgeReport

// slot is a device's checkpoint or, with no device, the mark that an object has been written to.
type slot struct {
	uid    types.UID
	device string
}

// version is one state of one EdgeReport.
type version struct{ namespace, name, resourceVersion string }

func newMemory(client *kube.Client, changed func(topics.ObjectRef)) *memory {
	m := &memory{client: client, records: map[topics.ObjectRef]records{}}
	m.discards = kube.NewQueue(client, "discards", 0, m.deleteVersion)
	m.cache = kube.NewCache(client, "edgereports", client.Reports(""), &v1alpha1.EdgeReport{}, v1alpha1.FleetLabel+"="+client.Fleet)
	m.cache.OnChange(func(old, current *v1alpha1.EdgeReport) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if ref, at, ok := locate(old); ok {
			if delete(m.records[ref], at); len(m.records[ref]) == 0 {
				delete(m.records, ref)
			}
			changed(ref)
		}
		if ref, at, ok := locate(current); ok {
			if m.records[ref] == nil {
				m.records[ref] = records{}
			}
			m.records[ref][at] = current
			changed(ref)
		}
	})
	return m
}

func (m *memory) run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { m.cache.Run(ctx) })
	m.discards.Run(ctx, workers)
	running.Wait()
}

// locate says what a record is about. One that is not where the bridge would
// put it is ignored, so that nobody can speak for another namespace's object.
func locate(record *v1alpha1.EdgeReport) (ref topics.ObjectRef, at slot, ok bool) {
	if record == nil {
		return ref, at, false
	}
	ref, err := topics.ParseObjectRef(record.Spec.Object)
	at = slot{record.Spec.UID, record.Spec.Device}
	return ref, at, err == nil && record.Namespace == recordNamespace(ref) && record.Name == recordName(ref, at)
}

func recordNamespace(ref topics.ObjectRef) string {
	return cmp.Or(ref.Namespace, metav1.NamespaceDefault)
}

// recordName leaves the fleet out, so that an object which moves has one mark, held by one bridge.
func recordName(ref topics.ObjectRef, at slot) string {
	readable := ref.Name[:min(len(ref.Name), 128)]
	readable = strings.TrimRight(strings.TrimRight(readable, ".-")+"."+at.device, ".")
	return fmt.Sprintf("%s.%016x", readable, uint64(topics.DigestOf([]byte(string(at.uid)+"/"+at.device))))
}

func (m *memory) refs() []topics.ObjectRef {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.records))
}

func (m *memory) about(ref topics.ObjectRef) records {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.records[ref])
}

func (m *memory) get(ref topics.ObjectRef, at slot) *v1alpha1.EdgeReport {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.records[ref][at]
}

// save replaces old, which may be nil, with spec. It fails if old is out of date.
func (m *memory) save(ctx context.Context, ref topics.ObjectRef, owner *unstructured.Unstructured, old *v1alpha1.EdgeReport, spec v1alpha1.EdgeReportSpec) (*v1alpha1.EdgeReport, error) {
	spec.Object, spec.UID = ref.String(), owner.GetUID()
	client := m.client.Reports(recordNamespace(ref))
	if old != nil {
		return client.Update(ctx, &v1alpha1.EdgeReport{ObjectMeta: *old.ObjectMeta.DeepCopy(), Spec: spec}, metav1.UpdateOptions{})
	}
	name := recordName(ref, slot{spec.UID, spec.Device})
	saved, err := client.Create(ctx, &v1alpha1.EdgeReport{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name:            name,
		Labels:          map[string]string{v1alpha1.FleetLabel: m.client.Fleet},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: ref.Name, UID: spec.UID}},
	}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		err = cmp.Or(m.takeOver(ctx, recordNamespace(ref), name), err)
	}
	return saved, err
}

// takeOver moves a record here from the fleet that had its object before. The next pass reads it.
func (m *memory) takeOver(ctx context.Context, namespace, name string) error {
	record, err := m.client.Reports(namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil && record.Labels[v1alpha1.FleetLabel] != m.client.Fleet {
		metav1.SetMetaDataLabel(&record.ObjectMeta, v1alpha1.FleetLabel, m.client.Fleet)
		_, err = m.client.Reports(namespace).Update(ctx, record, metav1.UpdateOptions{})
	}
	return kube.IgnoreGone(err)
}

// discard deletes a record soon, unless it changes first. Not every cluster has a garbage collector.
func (m *memory) discard(record *v1alpha1.EdgeReport) { m.discards.Add(versionOf(record)) }

func versionOf(record *v1alpha1.EdgeReport) version {
	return version{record.Namespace, record.Name, record.ResourceVersion}
}

func (m *memory) deleteVersion(ctx context.Context, v version) error {
	err := m.client.Reports(v.namespace).Delete(ctx, v.name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &v.resourceVersion}})
	if apierrors.IsConflict(err) {
		return nil // the change brings another pass
	}
	return kube.IgnoreGone(err)
}
