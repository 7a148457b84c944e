// Package kube is what the bridge's controllers share: clients, caches, queues, the
// write budget and Events.
package kube

import (
	"fmt"
	"net/http"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/metrics"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/internal/version"
)

// Options configure a [Client].
type Options struct {
	Fleet string
	// Namespace is the bridge's own: its pod's, or its kubeconfig's.
	Namespace string
	// RefreshesPerSecond is the budget of writes that only refresh usage, counters or lastVerifiedTime.
	RefreshesPerSecond int
	// Restored, if set, is called from any goroutine at each sign that the cluster was restored from a backup.
	Restored func()
	Metrics  *metrics.Metrics
	Log      zerolog.Logger
}

// Client reaches one cluster on behalf of one fleet. It builds its few typed
// clients itself, since the full clientset would double the bridge's size.
type Client struct {
	Options
	Dynamic dynamic.Interface
	// RefreshBudget is the rate limit, set by --refresh-budget, on writes that only refresh usage, counters or lastVerifiedTime.
	RefreshBudget *rate.Limiter

	ours, core, coordination rest.Interface
	parameters               runtime.ParameterCodec
}

// NewClient makes no request.
func NewClient(config *rest.Config, o Options) (*Client, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(v1alpha1.AddToScheme, corev1.AddToScheme, coordinationv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1 // the workers and the budget are the limit
	config.UserAgent = "outvane-bridge/" + version.String()
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countWrites{next, o.Metrics} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}

	c := &Client{Options: o, RefreshBudget: rate.NewLimiter(rate.Limit(o.RefreshesPerSecond), 1), parameters: runtime.NewParameterCodec(scheme)}
	for client, groupVersion := range map[*rest.Interface]schema.GroupVersion{
		&c.ours: v1alpha1.GroupVersion, &c.core: corev1.SchemeGroupVersion, &c.coordination: coordinationv1.SchemeGroupVersion,
	} {
		forGroup := rest.CopyConfig(config)
		forGroup.GroupVersion, forGroup.APIPath = &groupVersion, dynamic.LegacyAPIPathResolverFunc(groupVersion.WithKind(""))
		if *client, err = rest.RESTClientForConfigAndClient(forGroup, httpClient); err != nil {
			return nil, fmt.Errorf("kubeconfig: %w", err)
		}
	}
	c.Dynamic, err = dynamic.NewForConfigAndClient(config, httpClient)
	return c, err
}

// REST is for requests that no typed client makes, such as discovery.
func (c *Client) REST() rest.Interface { return c.core }

// Devices returns the client of EdgeDevices.
func (c *Client) Devices() *gentype.ClientWithList[*v1alpha1.EdgeDevice, *v1alpha1.EdgeDeviceList] {
	return typed[v1alpha1.EdgeDevice, v1alpha1.EdgeDeviceList](c, c.ours, "edgedevices", "")
}

// Groups returns the client of EdgeGroups.
func (c *Client) Groups() *gentype.ClientWithList[*v1alpha1.EdgeGroup, *v1alpha1.EdgeGroupList] {
	return typed[v1alpha1.EdgeGroup, v1alpha1.EdgeGroupList](c, c.ours, "edgegroups", "")
}

// Reports returns the client of one namespace's EdgeReports, or of all for "".
func (c *Client) Reports(namespace string) *gentype.ClientWithList[*v1alpha1.EdgeReport, *v1alpha1.EdgeReportList] {
	return typed[v1alpha1.EdgeReport, v1alpha1.EdgeReportList](c, c.ours, "edgereports", namespace)
}

// Nodes returns the client of Nodes.
func (c *Client) Nodes() *gentype.ClientWithList[*corev1.Node, *corev1.NodeList] {
	return typed[corev1.Node, corev1.NodeList](c, c.core, "nodes", "")
}

// ConfigMaps returns the client of one namespace's ConfigMaps.
func (c *Client) ConfigMaps(namespace string) *gentype.ClientWithList[*corev1.ConfigMap, *corev1.ConfigMapList] {
	return typed[corev1.ConfigMap, corev1.ConfigMapList](c, c.core, "configmaps", namespace)
}

// Leases returns the client of one namespace's Leases.
func (c *Client) Leases(namespace string) *gentype.ClientWithList[*coordinationv1.Lease, *coordinationv1.LeaseList] {
	return typed[coordinationv1.Lease, coordinationv1.LeaseList](c, c.coordination, "leases", namespace)
}

// Object is any Kubernetes object, typed or not.
type Object interface {
	runtime.Object
	metav1.Object
}

func typed[T, L any, PT interface {
	*T
	Object
}, PL interface {
	*L
	runtime.Object
}](c *Client, client rest.Interface, resource, namespace string) *gentype.ClientWithList[PT, PL] {
	return gentype.NewClientWithList(resource, client, c.parameters, namespace, func() PT { return new(T) }, func() PL { return new(L) })
}

// Owns reports whether an object of our own kinds belongs to the client's fleet.
func (c *Client) Owns(object metav1.Object) bool { return placement.FleetOf(object) == c.Fleet }
