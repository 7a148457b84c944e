// Package tunnel reaches the console of a bridge in a cluster through the API server, as kubectl port-forward does.
package tunnel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Where the chart puts the console's files in the bridge's volume, and its port.
const (
	tokenPath   = "console/token"
	certPath    = "console/tls.crt"
	consolePort = "9465"
)

// Bridge is whichever pod leads a fleet.
type Bridge struct {
	config           *rest.Config
	api              rest.Interface
	fleet, namespace string
	// tokenSecret is empty if the console asks for no token.
	tokenSecret, tokenKey string
	tls                   bool
}

// ErrThisHost means that the bridge is in no pod, and runs on this machine.
var ErrThisHost = errors.New("the bridge runs on this machine")

// Find looks for the fleet's bridge in one namespace or, given none, in all.
func Find(ctx context.Context, cluster *rest.Config, fleet, namespace string) (*Bridge, error) {
	api, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(cluster))
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	b := &Bridge{config: cluster, api: api, fleet: fleet, namespace: namespace}
	var name string
	if b.namespace, name, err = b.leader(ctx); err != nil {
		return nil, err
	}
	pod, err := get[corev1.Pod](ctx, b.core("pods", name))
	if host, _ := os.Hostname(); apierrors.IsNotFound(err) && host == name {
		return nil, ErrThisHost
	} else if err != nil {
		return nil, fmt.Errorf("the bridge leads from the host %s: %w; if it runs outside the cluster, give --url", name, err)
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Projected != nil {
			b.findConsoleFiles(volume.Projected.Sources)
		}
	}
	return b, nil
}

func (b *Bridge) findConsoleFiles(sources []corev1.VolumeProjection) {
	for _, source := range sources {
		if source.Secret == nil {
			continue
		}
		for _, item := range source.Secret.Items {
			switch item.Path {
			case tokenPath:
				b.tokenSecret, b.tokenKey = source.Secret.Name, item.Key
			case certPath:
				b.tls = true
			}
		}
	}
}

// leader reads the Lease, whose holder is a host name and a random suffix. A pod's host name is its name.
func (b *Bridge) leader(ctx context.Context) (namespace, pod string, err error) {
	name := "outvane-bridge-" + b.fleet
	leases, err := get[coordinationv1.LeaseList](ctx, b.api.Get().AbsPath("/apis/coordination.k8s.io/v1").
		NamespaceIfScoped(b.namespace, b.namespace != "").Resource("leases").Param("fieldSelector", "metadata.name="+name))
	if err != nil {
		return "", "", fmt.Errorf("looking for the bridge: %w; give its --namespace, or its --url", err)
	}
	var namespaces []string
	for _, lease := range leases.Items {
		if holder := lease.Spec.HolderIdentity; holder != nil && *holder != "" {
			namespaces = append(namespaces, lease.Namespace)
			pod, _, _ = strings.Cut(*holder, "_")
		}
	}
	switch len(namespaces) {
	case 0:
		return "", "", fmt.Errorf("no bridge holds the Lease %s: check --fleet and that the bridge runs, or give its --url", name)
	case 1:
		return namespaces[0], pod, nil
	}
	return "", "", fmt.Errorf("the fleet %s has a Lease in each of %s: choose one with --namespace", b.fleet, strings.Join(namespaces, ", "))
}

// Token reads the console's token from its Secret. It is empty if the console asks for none.
func (b *Bridge) Token(ctx context.Context) (string, error) {
	if b.tokenSecret == "" {
		return "", nil
	}
	secret, err := get[corev1.Secret](ctx, b.core("secrets", b.tokenSecret))
	if err != nil {
		return "", fmt.Errorf("reading the console's token: %w", err)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(secret.Data[b.tokenKey]), "\ufeff")), nil
}

func (b *Bridge) core(resource, name string) *rest.Request {
	return b.api.Get().AbsPath("/api/v1").Namespace(b.namespace).Resource(resource).Name(name)
}

func get[T any](ctx context.Context, request *rest.Request) (object T, err error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return object, err
	}
	body, _ := result.Raw()
	return object, json.Unmarshal(body, &object)
}
