package objects

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/topics"
)

// kind follows the objects of one rule, whenever the cluster serves them.
type kind struct {
	rules.Rule
	name        string // as in [topics.ObjectRef.Kind]
	client      *kube.Client
	assignments *assignments
	log         zerolog.Logger

	// known is closed once the kind's objects are assigned, or it is absent or forbidden.
	known     chan struct{}
	markKnown func()
	changed   func()
	served    atomic.Pointer[served] // nil until the kind is first found, or found absent
}

// served is how the cluster serves a kind.
type served struct {
	resource dynamic.NamespaceableResourceInterface // nil if the kind is absent
}

func newKind(client *kube.Client, rule rules.Rule, a *assignments, changed func()) *kind {
	k := &kind{
		Rule: rule, name: strings.ToLower(rule.Kind.GroupKind().String()),
		client: client, assignments: a, known: make(chan struct{}), changed: changed,
	}
	k.log = client.Log.With().Str("kind", k.name).Logger()
	k.markKnown = sync.OnceFunc(func() { close(k.known) })
	return k
}

func (k *kind) ref(object *unstructured.Unstructured) topics.ObjectRef {
	return topics.ObjectRef{Kind: k.name, Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (k *kind) ours() bool { return k.Kind.Group == v1alpha1.GroupVersion.Group }

// optsIn reports whether the object is this fleet's to assign and write.
func (k *kind) optsIn(object *unstructured.Unstructured) bool {
	if object == nil || object.GetDeletionTimestamp() != nil {
		return false
	}
	return object.GetLabels()[v1alpha1.FleetLabel] == k.client.Fleet || k.ours() && k.client.Owns(object)
}

// mirror keeps the kind's assignments current until it can no longer be listed.
func (k *kind) mirror(ctx context.Context, resource dynamic.NamespaceableResourceInterface) {
	ctx, lost := context.WithCancel(ctx)
	defer lost()
	selector := v1alpha1.FleetLabel + "=" + k.client.Fleet
	if k.ours() {
		selector = "" // no selector says "this label or none"
	}
	objects := kube.NewCache(k.client, k.name, losable{resource, lost}, &unstructured.Unstructured{}, selector)
	objects.OnChange(func(old, current *unstructured.Unstructured) {
		if k.optsIn(current) {
			k.assignments.put(k, current)
		} else if k.optsIn(old) {
			k.assignments.remove(k.ref(old))
		}
	})
	k.served.Store(&served{resource})

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { objects.Run(ctx) })
	if objects.WaitSynced(ctx) {
		// An earlier mirror may have left objects that have gone since.
		k.assignments.keepOnly(k, func(ref topics.ObjectRef) bool {
			return k.optsIn(objects.Get(cache.NewObjectName(ref.Namespace, ref.Name).String()))
		})
		k.markKnown()
		k.changed()
	}
}

// losable is a resource that says when it can no longer be listed.
type losable struct {
	dynamic.ResourceInterface
	lost func()
}

func (l losable) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list, err := l.ResourceInterface.List(ctx, options)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		l.lost()
	}
	return list, err
}
