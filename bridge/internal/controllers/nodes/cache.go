package nodes

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
)

// newCache watches all Nodes, since any may have a device's name, and a Node may lose its fleet label while the
// bridge is down. Of a Node that is not this fleet's, it keeps only the pod CIDR and which fleet registered it.
func newCache(client *kube.Client) *kube.Cache[*corev1.Node] {
	cache := kube.NewCache(client, "nodes", client.Nodes(), &corev1.Node{}, "")
	cache.Trim(kube.Trimming[*corev1.Node]{
		Compact: func(node *corev1.Node) { node.Status.Images = nil }, // Nodes are only patched, so the cluster keeps the images
		Summarize: func(node *corev1.Node) (summary string, foreign bool) {
			owned := readOwnedFields(node)
			if owned.Fleet == client.Fleet || node.Labels[v1alpha1.FleetLabel] == client.Fleet || owned.Registered && hasKubelet(node) {
				return "", false
			}
			if owned.Registered {
				return node.Spec.PodCIDR + " " + owned.Fleet, true
			}
			return node.Spec.PodCIDR, true
		},
		Expand: func(object metav1.ObjectMeta, summary string) *corev1.Node {
			node, owned := &corev1.Node{ObjectMeta: object}, ownedFields{}
			node.Spec.PodCIDR, owned.Fleet, owned.Registered = strings.Cut(summary, " ")
			owned.writeTo(node)
			return node
		},
	})
	return cache
}

// nodeFor returns the Node of that name, or nil. If the device has moved here from another fleet, its
// Node is about to be taken over, and is read from the API server, since the cache has only a summary.
func (c *Controller) nodeFor(ctx context.Context, name string, device *v1alpha1.EdgeDevice) (*corev1.Node, error) {
	node := c.nodes.Get(name)
	if device == nil || c.options.Mode != Register {
		return node, nil
	}
	if owned := readOwnedFields(node); !owned.Registered || owned.Fleet == c.options.Client.Fleet {
		return node, nil
	}
	// The bridge's role lets it list Nodes, but not get one.
	list, err := c.options.Client.Nodes().List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}
