package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/topics"
)

const (
	discoveryPeriod  = 2 * time.Second
	discoveryTimeout = 30 * time.Second
	// Each try at a forbidden kind lands in the audit log, so the tries back off, up to this period.
	maxForbiddenPeriod = 30 * time.Second
)

// The two refusals, on which the bridge drops its copy of a kind's objects. Any other error says nothing about the objects.
var (
	errAbsent    = errors.New("the cluster has no such kind")
	errForbidden = errors.New("the bridge may not list this kind")
)

// follow mirrors the kind whenever it can be listed, until ctx ends.
func (k *kind) follow(ctx context.Context) {
	errorLog := kube.ErrorLog{Log: k.log}
	var lastRefusal error
	pause := discoveryPeriod
	for {
		resource, err := k.findConfirmed(ctx, lastRefusal)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			errorLog.Worked()
			if lastRefusal != nil {
				k.log.Info().Msg("this kind can now be assigned and aggregated")
			}
			lastRefusal, pause = nil, discoveryPeriod
			k.forbidden.Store(false)
			k.mirror(ctx, resource)
		case !isRefusal(err):
			errorLog.Failed("looking for the kind", err)
			k.markFirstReadDone() // the other kinds need not wait for it
		case !errors.Is(err, lastRefusal):
			errorLog.Worked()
			lastRefusal, pause = err, discoveryPeriod
			k.disable(lastRefusal)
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

func isRefusal(err error) bool { return errors.Is(err, errAbsent) || errors.Is(err, errForbidden) }

func (k *kind) disable(lastRefusal error) {
	k.forbidden.Store(errors.Is(lastRefusal, errForbidden))
	if k.forbidden.Load() {
		k.log.Info().Msg("the bridge may not list this kind, and so leaves it alone; to use it, add it to the bridge's role")
	} else {
		k.log.Debug().Msg("the cluster does not have this kind; it will be picked up when its CRD is installed")
		k.served.Store(&served{})
	}
	k.assignments.keepOnly(k, func(topics.ObjectRef) bool { return false })
	k.changed()
	k.markFirstReadDone()
}

// findConfirmed is find, but accepts a new refusal only if the API server is ready.
// A server that is starting may not have loaded its RBAC roles or its CRDs.
func (k *kind) findConfirmed(ctx context.Context, lastRefusal error) (dynamic.NamespaceableResourceInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	resource, err := k.find(ctx)
	if !isRefusal(err) || errors.Is(err, lastRefusal) {
		return resource, err
	}
	if err := k.client.REST().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return nil, fmt.Errorf("asking /readyz whether the API server is ready: %w", err)
	}
	return k.find(ctx)
}

func (k *kind) find(ctx context.Context) (dynamic.NamespaceableResourceInterface, error) {
	name, err := k.resourceIn(ctx, k.Kind.GroupVersion())
	if errors.Is(err, errAbsent) {
		return nil, cmp.Or(k.checkOtherVersions(ctx), err)
	} else if err != nil {
		return nil, err
	}
	resource := k.client.Dynamic.Resource(k.Kind.GroupVersion().WithResource(name))
	probe := k.selector()
	probe.Limit = 1
	for _, namespace := range k.namespaces {
		if _, err := resource.Namespace(namespace).List(ctx, probe); apierrors.IsForbidden(err) {
			return nil, errForbidden
		} else if err != nil {
			return nil, err
		}
	}
	return resource, nil
}

// checkOtherVersions fails if the kind has only moved to another version, since its objects are then still there.
func (k *kind) checkOtherVersions(ctx context.Context) error {
	var group metav1.APIGroup
	if err := k.discover(ctx, &group, "/apis", k.Kind.Group); err != nil {
		return err
	}
	for _, version := range group.Versions {
		if _, err := k.resourceIn(ctx, schema.GroupVersion{Group: k.Kind.Group, Version: version.Version}); err == nil {
			return fmt.Errorf("the cluster serves it as %s, and the rule is for %s", version.GroupVersion, k.Kind.GroupVersion())
		} else if !errors.Is(err, errAbsent) {
			return err
		}
	}
	return nil
}

// resourceIn returns the kind's plural in one version of its group.
func (k *kind) resourceIn(ctx context.Context, groupVersion schema.GroupVersion) (string, error) {
	var list metav1.APIResourceList
	if err := k.discover(ctx, &list, dynamic.LegacyAPIPathResolverFunc(k.Kind), groupVersion.String()); err != nil {
		return "", err
	}
	for _, r := range list.APIResources {
		if r.Kind == k.Kind.Kind && !strings.Contains(r.Name, "/") {
			return r.Name, nil
		}
	}
	return "", errAbsent
}

func (k *kind) discover(ctx context.Context, into runtime.Object, path ...string) error {
	body, err := k.client.REST().Get().AbsPath(path...).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return errAbsent
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("discovery of %s: %w", strings.Join(path, "/"), err)
	}
	return nil
}
