// Package inspect reads what the bridge has written to Kubernetes, for the operator's tool.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/outvane/outvane/internal/version"
	"github.com/outvane/outvane/topics"
)

// ErrNoCluster means that there is no kubeconfig.
var ErrNoCluster = errors.New("no cluster is configured: give --kubeconfig, or set KUBECONFIG")

// Cluster holds the clients for one API server.
type Cluster struct {
	Dynamic dynamic.Interface
	// REST is for requests by path, such as discovery.
	REST rest.Interface
	// Namespace is that of the kubeconfig's context.
	Namespace string
	Config    *rest.Config
}

// Open finds the cluster as kubectl does, unless a kubeconfig is named. It makes no request.
func Open(kubeconfig string) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) && kubeconfig == "" {
		return nil, ErrNoCluster
	} else if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config.UserAgent, config.WarningHandler = "outvane/"+version.String(), rest.NoWarnings{}
	config.QPS, config.Timeout = -1, 30*time.Second
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	return &Cluster{Dynamic: dynamic.New(client), REST: client, Namespace: namespace, Config: config}, nil
}

func (c *Cluster) get(ctx context.Context, k kind, ref topics.ObjectRef) (*unstructured.Unstructured, error) {
	object, err := c.Dynamic.Resource(k.resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return object, nil
}

// list returns typed objects, a page at a time.
func list[T any](ctx context.Context, c *Cluster, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) (items []T, err error) {
	for options.Limit = 1000; ; {
		page, err := c.Dynamic.Resource(resource).Namespace(namespace).List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
		for _, object := range page.Items {
			var item T
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &item); err != nil {
				return nil, fmt.Errorf("reading %s %s: %w", resource.GroupResource(), object.GetName(), err)
			}
			items = append(items, item)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return items, nil
		}
	}
}
