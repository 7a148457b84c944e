package nodes

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outvane/outvane/api/v1alpha1"
)

// augment adds a device's conditions and extended resources to a kubelet's Node.
func (c *Controller) augment(ctx context.Context, device *v1alpha1.EdgeDevice, node *corev1.Node, owned ownedFields) error {
	resources := resourcesOf(device)
	for name, a := range resources {
		// The kubelet resets allocatable to capacity. If the two differed, that reset would look like a device plugin taking the resource.
		resources[name] = amount{Capacity: a.Capacity, Allocatable: a.Capacity}
	}
	taken, err := c.patchOwnedStatus(ctx, node, owned, conditionsOf(device), resources)
	for _, name := range taken {
		c.emit(device, reasonFieldTaken, "another writer has %s in the Node's status, so the bridge leaves it alone", name)
	}
	return err
}

// withdraw removes what we added to a Node that is not ours.
func (c *Controller) withdraw(ctx context.Context, node *corev1.Node, owned ownedFields) error {
	_, err := c.patchOwnedStatus(ctx, node, owned, nil, nil)
	return err
}

// patchOwnedStatus patches our conditions and extended resources into a Node's status, and returns the names of those that another writer holds.
func (c *Controller) patchOwnedStatus(ctx context.Context, node *corev1.Node, owned ownedFields, conditions conditionSet, resources resourceSet) (taken []string, err error) {
	next, now := node.DeepCopy(), time.Now()
	owned.Fleet = c.options.Client.Fleet
	taken = append(owned.mergeConditions(next, conditions, now), owned.mergeResources(next, resources, now)...)
	owned.writeTo(next)
	_, err = c.patch(ctx, node, next, "status")
	return taken, err
}
