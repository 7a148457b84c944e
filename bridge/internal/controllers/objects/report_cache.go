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

// Every EdgeReport is written with strict field validation, so that an earlier release's CRD refuses
// the write rather than dropping fields. A checkpoint that lost a field would count its totals twice.
var (
	strictCreate = metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}
	strictUpdate = metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict}
)

// reportCache indexes the checkpoints, and each object's own EdgeReport, by object. It shows only what
// the watch has delivered, never a pending write, so what is read from it survives a restart of the bridge.
type reportCache struct {
	client   *kube.Client
	cache    *kube.Cache[*v1alpha1.EdgeReport]
	discards *kube.Queue[reportVersion]

	mu       sync.Mutex
	byObject map[topics.ObjectRef]objectReports
}

// objectReports are the EdgeReports about one object, and about earlier objects of the same name.
type objectReports map[reportKey]*v1alpha1.EdgeReport

// reportKey names a device's checkpoint or, with no device, the object's own EdgeReport.
type reportKey struct {
	uid    types.UID
	device string
}

// reportVersion is one state of one EdgeReport.
type reportVersion struct{ namespace, name, resourceVersion string }

func newReportCache(client *kube.Client, changed func(topics.ObjectRef)) *reportCache {
	c := &reportCache{client: client, byObject: map[topics.ObjectRef]objectReports{}}
	c.discards = kube.NewQueue(client, "discards", 0, c.deleteVersion)
	c.cache = kube.NewCache(client, "edgereports", client.Reports(""), &v1alpha1.EdgeReport{}, v1alpha1.FleetLabel+"="+client.Fleet)
	c.cache.OnChange(func(old, current *v1alpha1.EdgeReport) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if ref, key, ok := locate(old); ok {
			if delete(c.byObject[ref], key); len(c.byObject[ref]) == 0 {
				delete(c.byObject, ref)
			}
			changed(ref)
		}
		if ref, key, ok := locate(current); ok {
			if c.byObject[ref] == nil {
				c.byObject[ref] = objectReports{}
			}
			c.byObject[ref][key] = current
			changed(ref)
		}
	})
	return c
}

func (c *reportCache) run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { c.cache.Run(ctx) })
	c.discards.Run(ctx, workers)
	running.Wait()
}

// locate returns the object and device that an EdgeReport is about. It rejects a report whose namespace or name
// is not what the bridge would give it, so that nobody can forge a report about another namespace's object.
func locate(report *v1alpha1.EdgeReport) (ref topics.ObjectRef, key reportKey, ok bool) {
	if report == nil {
		return ref, key, false
	}
	ref, err := topics.ParseObjectRef(report.Spec.Object)
	key = reportKey{report.Spec.UID, report.Spec.Device}
	return ref, key, err == nil && report.Namespace == reportNamespace(ref) && report.Name == reportName(ref, key)
}

func reportNamespace(ref topics.ObjectRef) string {
	return cmp.Or(ref.Namespace, metav1.NamespaceDefault)
}

// reportName does not depend on the fleet, so that an object which moves to another fleet still has one EdgeReport of its own, held by one bridge.
func reportName(ref topics.ObjectRef, key reportKey) string {
	readable := ref.Name[:min(len(ref.Name), 128)]
	readable = strings.TrimRight(strings.TrimRight(readable, ".-")+"."+key.device, ".")
	return fmt.Sprintf("%s.%016x", readable, uint64(topics.DigestOf([]byte(string(key.uid)+"/"+key.device))))
}

func (c *reportCache) refs() []topics.ObjectRef {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.byObject))
}

func (c *reportCache) about(ref topics.ObjectRef) objectReports {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byObject[ref])
}

func (c *reportCache) get(ref topics.ObjectRef, key reportKey) *v1alpha1.EdgeReport {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byObject[ref][key]
}

// save replaces old, which may be nil, with spec. It fails if old is out of date.
func (c *reportCache) save(ctx context.Context, ref topics.ObjectRef, owner *unstructured.Unstructured, old *v1alpha1.EdgeReport, spec v1alpha1.EdgeReportSpec) (*v1alpha1.EdgeReport, error) {
	spec.Object, spec.UID = ref.String(), owner.GetUID()
	client := c.client.Reports(reportNamespace(ref))
	if old != nil {
		return client.Update(ctx, &v1alpha1.EdgeReport{ObjectMeta: *old.ObjectMeta.DeepCopy(), Spec: spec}, strictUpdate)
	}
	name := reportName(ref, reportKey{spec.UID, spec.Device})
	saved, err := client.Create(ctx, &v1alpha1.EdgeReport{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name:            name,
		Labels:          map[string]string{v1alpha1.FleetLabel: c.client.Fleet},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: ref.Name, UID: spec.UID}},
	}}, strictCreate)
	if apierrors.IsAlreadyExists(err) {
		err = cmp.Or(c.takeOver(ctx, reportNamespace(ref), name), err)
	}
	return saved, err
}

// takeOver relabels an EdgeReport of the object's previous fleet with this fleet. The next reconcile reads it.
func (c *reportCache) takeOver(ctx context.Context, namespace, name string) error {
	report, err := c.client.Reports(namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil && report.Labels[v1alpha1.FleetLabel] != c.client.Fleet {
		metav1.SetMetaDataLabel(&report.ObjectMeta, v1alpha1.FleetLabel, c.client.Fleet)
		_, err = c.client.Reports(namespace).Update(ctx, report, strictUpdate)
	}
	return kube.IgnoreGone(err)
}

// discard deletes an EdgeReport soon, unless it changes first. Not every cluster has a garbage collector.
func (c *reportCache) discard(report *v1alpha1.EdgeReport) { c.discards.Add(versionOf(report)) }

func versionOf(report *v1alpha1.EdgeReport) reportVersion {
	return reportVersion{report.Namespace, report.Name, report.ResourceVersion}
}

func (c *reportCache) deleteVersion(ctx context.Context, v reportVersion) error {
	err := c.client.Reports(v.namespace).Delete(ctx, v.name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &v.resourceVersion}})
	if apierrors.IsConflict(err) {
		return nil // the change queues the object again
	}
	return kube.IgnoreGone(err)
}
