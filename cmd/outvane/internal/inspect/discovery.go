package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	discovery "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/topics"
)

// kind is one kind that the cluster serves, at its preferred version.
type kind struct {
	resource schema.GroupVersionResource
	// name is as in a report: the lower-case kind and group.
	name       string
	aliases    []string
	namespaced bool
}

var (
	deviceResource = v1alpha1.GroupVersion.WithResource("edgedevices")
	reportResource = v1alpha1.GroupVersion.WithResource("edgereports")
	eventResource  = schema.GroupVersionResource{Version: "v1", Resource: "events"}
)

// kinds lists the cluster's kinds in kubectl's order of preference. It makes the requests
// itself, since importing the discovery client would link in every built-in type.
func (c *Cluster) kinds(ctx context.Context) (served []kind, err error) {
	for _, path := range []string{"/api", "/apis"} {
		var groups discovery.APIGroupDiscoveryList
		body, err := c.REST.Get().AbsPath(path).SetHeader("Accept", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList").DoRaw(ctx)
		if err == nil {
			err = json.Unmarshal(body, &groups)
		}
		if err != nil {
			return nil, fmt.Errorf("asking the cluster for its kinds: %w", err)
		}
		for _, group := range groups.Items {
			for _, version := range group.Versions {
				for _, r := range version.Resources {
					if r.ResponseKind == nil {
						continue
					}
					served = append(served, kind{
						resource:   schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: r.Resource},
						name:       strings.ToLower(schema.GroupKind{Group: group.Name, Kind: r.ResponseKind.Kind}.String()),
						aliases:    append(r.ShortNames, r.Resource, strings.ToLower(r.ResponseKind.Kind)),
						namespaced: r.Scope == discovery.ScopeNamespace,
					})
				}
			}
		}
	}
	return served, nil
}

// findKind accepts the same names as kubectl: a kind, a plural or a short name, with or without its group.
func findKind(served []kind, typed string) (kind, bool) {
	alias, group, grouped := strings.Cut(strings.ToLower(typed), ".")
	i := slices.IndexFunc(served, func(k kind) bool {
		return slices.Contains(k.aliases, alias) && (!grouped || group == k.resource.Group)
	})
	if i < 0 {
		return kind{}, false
	}
	return served[i], true
}

// resolve spells out the kind, and fills in the namespace.
func (c *Cluster) resolve(ctx context.Context, ref topics.ObjectRef) (topics.ObjectRef, kind, error) {
	served, err := c.kinds(ctx)
	if err != nil {
		return ref, kind{}, err
	}
	k, found := findKind(served, ref.Kind)
	switch {
	case !found:
		return ref, k, fmt.Errorf("the cluster has no kind %q: see kubectl api-resources", ref.Kind)
	case k.namespaced:
		ref.Namespace = cmp.Or(ref.Namespace, c.Namespace)
	default:
		ref.Namespace = ""
	}
	ref.Kind = k.name
	return ref, k, nil
}
