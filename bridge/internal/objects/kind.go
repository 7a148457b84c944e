package objects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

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

const (
	lookPeriod  = 2 * time.Second
	lookTimeout = 30 * time.Second
	// Each look at a forbidden kind lands in the audit log, so they thin out.
	maxForbiddenPeriod = 30 * time.Second
)

// The two lasting reasons for having no objects of a kind. Any other error says nothing about them.
var (
	errAbsent    = errors.New("the cluster has no such kind")
	errForbidden = errors.New("the bridge may not list this kind")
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

// follow works until ctx ends.
func (k *kind) follow(ctx context.Context) {
	trouble := kube.Trouble{Log: k.log}
	var verdict error
	pause := lookPeriod
	for {
		resource, err := k.lookTwice(ctx, verdict)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			trouble.Worked()
			if verdict != nil {
				k.log.Info().Msg("this kind can now be assigned and aggregated")
			}
			verdict, pause = nil, lookPeriod
			k.mirror(ctx, resource)
		case !lasting(err):
			trouble.Failed("looking for the kind", err)
		case !errors.Is(err, verdict):
			trouble.Worked()
			verdict, pause = err, lookPeriod
			k.doWithout(verdict)
		case errors.Is(err, errForbidden):
			pause = min(2*pause, maxForbiddenPeriod)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func lasting(err error) bool { return errors.Is(err, errAbsent) || errors.Is(err, errForbidden) }

func (k *kind) doWithout(verdict error) {
	defer k.markKnown()
	if errors.Is(verdict, errForbidden) {
		// What was assigned before stays, since nothing says that it has gone.
		k.log.Info().Msg("the bridge may not list this kind, and so leaves it alone; to use it, add it to the bridge's role")
		return
	}
	k.log.Debug().Msg("the cluster does not have this kind; it will be picked up when its CRD is installed")
	k.assignments.keepOnly(k, func(topics.ObjectRef) bool { return false })
	k.served.Store(&served{})
	k.changed()
}

// lookTwice believes a new refusal only from an API server that is ready. One
// that is starting may know neither its roles nor its CRDs.
func (k *kind) lookTwice(ctx context.Context, verdict error) (dynamic.NamespaceableResourceInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	resource, err := k.look(ctx)
	if !lasting(err) || errors.Is(err, verdict) {
		return resource, err
	}
	if err := k.client.REST().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return nil, fmt.Errorf("asking /readyz whether the API server is ready: %w", err)
	}
	return k.look(ctx)
}

func (k *kind) look(ctx context.Context) (dynamic.NamespaceableResourceInterface, error) {
	groupVersion := k.Kind.GroupVersion()
	body, err := k.client.REST().Get().AbsPath(dynamic.LegacyAPIPathResolverFunc(k.Kind), groupVersion.String()).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil, errAbsent
	}
	if err != nil {
		return nil, err
	}
	var list metav1.APIResourceList
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, fmt.Errorf("discovery of %s: %w", groupVersion, err)
	}
	for _, r := range list.APIResources {
		if r.Kind == k.Kind.Kind && !strings.Contains(r.Name, "/") {
			resource := k.client.Dynamic.Resource(groupVersion.WithResource(r.Name))
			if _, err = resource.List(ctx, metav1.ListOptions{Limit: 1}); apierrors.IsForbidden(err) {
				return nil, errForbidden
			}
			return resource, err
		}
	}
	return nil, errAbsent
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
