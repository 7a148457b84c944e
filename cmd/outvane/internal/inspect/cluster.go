// Package inspect reads what the bridge has written to Kubernetes, for the operator's tool.
package inspect

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/outvane/outvane/internal/version"
)

// ErrNoCluster means that there is no kubeconfig.
var ErrNoCluster = errors.New("no cluster is configured: give --kubeconfig, or set KUBECONFIG")

// Cluster is the way to one API server.
type Cluster struct {
	Dynamic dynamic.Interface
	// REST is for requests by path, such as discovery.
	REST rest.Interface
	// Namespace is that of the kubeconfig's context.
	Namespace string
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
	return &Cluster{Dynamic: dynamic.New(client), REST: client, Namespace: namespace}, nil
}
