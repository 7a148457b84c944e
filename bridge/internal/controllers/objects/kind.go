package objects

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// kind follows the objects of one rule, whenever the cluster serves them.
type kind struct {
	rules.Rule
	name        string // as in [topics.ObjectRef.Kind]
	client      *kube.Client
	assignments *assignments
	log         zerolog.Logger
	// namespaces are those in which the kind is read, or [metav1.NamespaceAll] alone.
	namespaces []string

	// firstReadDone is closed once the kind's objects have been read, or a try has failed.
	firstReadDone     chan struct{}
	markFirstReadDone func()
	changed           func()
	served            atomic.Pointer[served] // nil until the kind is first found, or found absent
	forbidden         atomic.Bool
}

// served is how the cluster serves a kind.
type served struct {
	resource dynamic.NamespaceableResourceInterface // nil if the kind is absent
}

func newKind(client *kube.Client, rule rules.Rule, a *assignments, changed func()) *kind {
	k := &kind{
		Rule: rule, name: strings.ToLower(rule.Kind.GroupKind().String()),
		client: client, assignments: a, firstReadDone: make(chan struct{}), changed: changed,
	}
	k.log = client.Log.With().Str("kind", k.name).Logger()
	k.namespaces = []string{metav1.NamespaceAll}
	if builtin, _ := kinds.Find(k.name); builtin.NoStatus {
		k.namespaces = a.o.Limits.listed(client.Namespace)
		k.log = k.log.With().Strs("namespaces", k.namespaces).Logger()
	}
	k.markFirstReadDone = sync.OnceFunc(func() { close(k.firstReadDone) })
	return k
}

func (k *kind) ref(object *unstructured.Unstructured) topics.ObjectRef {
	return topics.ObjectRef{Kind: k.name, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// stub stands for an object that cannot be read, in an Event.
func (k *kind) stub(ref topics.ObjectRef, uid types.UID) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(k.Kind)
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	object.SetUID(uid)
	return object
}

// readable reports whether the bridge can tell whether there is such an object.
func (k *kind) readable(ref topics.ObjectRef) bool {
	return k.served.Load() != nil && !k.forbidden.Load() && covers(k.namespaces, ref.Namespace)
}

// isGone asks the API server whether an object is deleted or has opted out, because a lagging cache looks
// the same. It returns the object if it has opted out. k is nil if the kind's rule has been removed.
func (k *kind) isGone(ctx context.Context, ref topics.ObjectRef, uid types.UID) (gone bool, optedOut *unstructured.Unstructured, err error) {
	if k == nil || !k.readable(ref) {
		return false, nil, nil
	}
	switch object, err := k.fetch(ctx, ref); {
	case err != nil:
		return false, nil, err
	case object == nil || object.GetUID() != uid || object.GetDeletionTimestamp() != nil:
		return true, nil, nil
	case k.optsIn(object):
		return false, nil, nil
	default:
		return true, object, nil
	}
}

// fetch reads an object of a readable kind. It returns nil if there is none.
func (k *kind) fetch(ctx context.Context, ref topics.ObjectRef) (*unstructured.Unstructured, error) {
	resource := k.served.Load().resource
	if resource == nil {
		return nil, nil
	}
	object, err := resource.Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if vanished(err) {
		return nil, nil
	}
	return object, err
}

func (k *kind) ours() bool { return k.Kind.Group == v1alpha1.GroupVersion.Group }

// optsIn reports whether the object is this fleet's to assign and write.
func (k *kind) optsIn(object *unstructured.Unstructured) bool {
	if object == nil || object.GetDeletionTimestamp() != nil {
		return false
	}
	if k.name == kinds.ConfigMap.Name() && strings.HasPrefix(object.GetName(), kinds.IssuerStatePrefix) {
		return false
	}
	return object.GetLabels()[v1alpha1.FleetLabel] == k.client.Fleet || k.ours() && k.client.Owns(object)
}

// selector narrows what the API server sends to the objects that may have opted in.
func (k *kind) selector() metav1.ListOptions {
	var options metav1.ListOptions
	if !k.ours() { // our own kinds may lack the label, and no selector says "this label or none"
		options.LabelSelector = v1alpha1.FleetLabel + "=" + k.client.Fleet
	}
	if k.name == kinds.ConfigMap.Name() {
		options.FieldSelector = "metadata.name!=" + kinds.IssuerStatePrefix + k.client.Fleet
	}
	return options
}

// mirror keeps the kind's assignments current until it can no longer be listed.
func (k *kind) mirror(ctx context.Context, resource dynamic.NamespaceableResourceInterface) {
	ctx, lost := context.WithCancel(ctx)
	defer lost()
	var running sync.WaitGroup
	defer running.Wait()
	k.served.Store(&served{resource})
	var caches []*kube.Cache[*unstructured.Unstructured]
	for _, namespace := range k.namespaces {
		source := watchedResource{resource.Namespace(namespace), k.selector().FieldSelector, lost}
		objects := kube.NewCache(k.client, k.name, source, &unstructured.Unstructured{}, k.selector().LabelSelector)
		objects.OnChange(func(old, current *unstructured.Unstructured) {
			if k.optsIn(current) {
				k.assignments.put(k, current)
			} else if k.optsIn(old) {
				k.assignments.remove(k.ref(old))
			}
		})
		caches = append(caches, objects)
		running.Go(func() { objects.Run(ctx) })
	}
	for _, objects := range caches {
		if !objects.WaitSynced(ctx) {
			return
		}
	}
	// An earlier mirror may have left objects that have gone since.
	k.assignments.keepOnly(k, func(ref topics.ObjectRef) bool {
		return slices.ContainsFunc(caches, func(objects *kube.Cache[*unstructured.Unstructured]) bool {
			return k.optsIn(objects.Get(cache.NewObjectName(ref.Namespace, ref.Name).String()))
		})
	})
	k.markFirstReadDone()
	k.changed()
}

// watchedResource adds a field selector to a resource, and calls lost when the resource can no longer be listed.
type watchedResource struct {
	dynamic.ResourceInterface
	fieldSelector string
	lost          func()
}

func (l watchedResource) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	options.FieldSelector = l.fieldSelector
	list, err := l.ResourceInterface.List(ctx, options)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		l.lost()
	}
	return list, err
}

func (l watchedResource) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.FieldSelector = l.fieldSelector
	return l.ResourceInterface.Watch(ctx, options)
}
