package nodes

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/gentype"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/topics"
)

const (
	// leaseHolder cannot be a Node's name, which is what a kubelet puts there.
	leaseHolder = "outvane.dev/bridge"
	// leaseSlots is how many parts of a period the renewals are spread over.
	leaseSlots = 100
	// renewalPatch is a JSON patch that tests the Lease's holder and owner, so it needs neither a read nor a cache of Leases.
	renewalPatch = `[{"op":"test","path":"/spec/holderIdentity","value":%q},` +
		`{"op":"test","path":"/metadata/ownerReferences/0/uid","value":%q},` +
		`{"op":"add","path":"/spec/renewTime","value":%q}]`
)

func (c *Controller) leases() *gentype.ClientWithList[*coordinationv1.Lease, *coordinationv1.LeaseList] {
	return c.options.Client.Leases(corev1.NamespaceNodeLease)
}

func heldByBridge(lease *coordinationv1.Lease) bool {
	return lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity == leaseHolder
}

func (c *Controller) warnLeaseTaken(device *v1alpha1.EdgeDevice) {
	c.emit(device, reasonNameTaken, "the Lease of this name in %s is not the bridge's and is left alone: rename the device, or delete the Lease if its kubelet is gone", corev1.NamespaceNodeLease)
}

// leaseIsDue reports whether a change to a Node calls for syncing its Lease at once, rather than in its slot.
func leaseIsDue(old, current *corev1.Node) bool {
	was, is := registered(old), registered(current)
	if !was || !is {
		return was != is
	}
	before, after := findCondition(old, corev1.NodeReady), findCondition(current, corev1.NodeReady)
	return old.UID != current.UID || before != nil && after != nil && before.Status != after.Status
}

// paceLeases calls queueRenewal for each device once a period, in a slot chosen by a hash of its name.
func (c *Controller) paceLeases(ctx context.Context) {
	ticker := time.NewTicker(c.options.LeasePeriod / leaseSlots)
	defer ticker.Stop()
	for {
		var slots [leaseSlots][]string
		for device := range c.options.Devices.All() {
			if c.options.Client.Owns(device) {
				slot := uint64(topics.DigestOf([]byte(device.Name))) % leaseSlots
				slots[slot] = append(slots[slot], device.Name)
			}
		}
		// Count slots by the clock rather than by ticks, which a busy process drops.
		for start, done := time.Now(), 0; done < leaseSlots; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			for due := min(leaseSlots, int(time.Since(start)*leaseSlots/c.options.LeasePeriod)); done < due; done++ {
				for _, name := range slots[done] {
					c.queueRenewal(name)
				}
			}
		}
	}
}

func (c *Controller) queueRenewal(name string) {
	switch node := c.nodes.Get(name); {
	case node == nil:
		c.nodeQueue.Add(name) // Leases are not watched, so poll in case another holder's Lease, which blocked the Node, has gone
	case registered(node):
		c.leaseQueue.Add(name)
	}
}

// queueOrphanedLeases queues the Leases whose Nodes went, or got a kubelet, while no bridge ran.
func (c *Controller) queueOrphanedLeases(ctx context.Context) {
	errorLog := kube.ErrorLog{Log: c.options.Client.Log}
	_ = wait.PollUntilContextCancel(ctx, c.options.LeasePeriod, true, func(ctx context.Context) (bool, error) { // it fails only when ctx ends
		list, err := c.leases().List(ctx, metav1.ListOptions{LabelSelector: registeredLabel + "=" + c.options.Client.Fleet})
		if err != nil {
			if ctx.Err() == nil {
				errorLog.Failed("listing Leases", err)
			}
			return false, ctx.Err()
		}
		errorLog.Worked()
		for _, lease := range list.Items {
			if !registered(c.nodes.Get(lease.Name)) {
				c.leaseQueue.Add(lease.Name)
			}
		}
		return true, nil
	})
}

func (c *Controller) syncLease(ctx context.Context, name string) error {
	device, node := c.device(name), c.nodes.Get(name)
	switch {
	case !registered(node):
		return kube.IgnoreGone(c.releaseLease(ctx, name, node))
	case device == nil || stale(device):
		return nil
	}
	patch := fmt.Appendf(nil, renewalPatch, leaseHolder, node.UID, time.Now().UTC().Format(metav1.RFC3339Micro))
	_, err := c.leases().Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = c.leases().Create(ctx, c.newLease(node), metav1.CreateOptions{})
	case apierrors.IsInvalid(err): // one of the patch's tests failed
		err = c.adoptLease(ctx, device, node)
	}
	return err
}

func (c *Controller) newLease(node *corev1.Node) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name: node.Name, Labels: map[string]string{registeredLabel: c.options.Client.Fleet},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       new(leaseHolder),
			LeaseDurationSeconds: new(int32(max(1, 4*c.options.LeasePeriod/time.Second))),
			RenewTime:            new(metav1.NowMicro()),
		},
	}
}

// adoptLease takes up the Lease of an earlier registered Node of the same name.
func (c *Controller) adoptLease(ctx context.Context, device *v1alpha1.EdgeDevice, node *corev1.Node) error {
	old, err := c.leases().Get(ctx, node.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !heldByBridge(old) {
		c.warnLeaseTaken(device)
		return nil
	}
	lease := c.newLease(node)
	lease.UID, lease.ResourceVersion = old.UID, old.ResourceVersion
	_, err = c.leases().Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

// releaseLease deletes our Lease if its Node has gone. Otherwise it makes the Node the
// holder, since a kubelet renews an existing Lease without changing the holder.
func (c *Controller) releaseLease(ctx context.Context, name string, node *corev1.Node) error {
	lease, err := c.leases().Get(ctx, name, metav1.GetOptions{})
	switch {
	case err != nil || !heldByBridge(lease):
		return err
	case node == nil || len(lease.OwnerReferences) == 0 || lease.OwnerReferences[0].UID != node.UID:
		return c.leases().Delete(ctx, name, deleteIfUnchanged(lease))
	}
	lease.Spec.HolderIdentity = &name
	delete(lease.Labels, registeredLabel)
	_, err = c.leases().Update(ctx, lease, metav1.UpdateOptions{})
	return err
}
