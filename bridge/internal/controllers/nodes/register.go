package nodes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
)

const (
	// registeredLabel holds the fleet, on the Nodes and Leases that the bridge made.
	registeredLabel = "outvane.dev/registered"
	// versionPrefix starts a registered Node's kubeletVersion, and no kubelet's.
	versionPrefix = "outvane-"
	// attachAnnotation is the first thing that a kubelet writes to a Node that already exists.
	attachAnnotation = "volumes.kubernetes.io/controller-managed-attach-detach"
)

// exclusionLabels keep a registered Node out of what Kubernetes does for real ones.
var exclusionLabels = map[string]string{
	// A device chooses its address, so no Service's traffic may be sent there.
	corev1.LabelNodeExcludeBalancers: "true",
	// Whether devices are Ready must not decide whether pods are evicted from real Nodes.
	"node.kubernetes.io/exclude-disruption": "true",
	// Even so, the failed Nodes of a zone are tainted from one queue, one Node each 10 s, so ours need a zone of their own.
	// The controller manager prefers this deprecated label to topology.kubernetes.io/region, and pods do not spread over it.
	corev1.LabelFailureDomainBetaRegion: "outvane",
}

// hasKubelet looks only at fields that a device cannot choose.
func hasKubelet(node *corev1.Node) bool {
	info := node.Status.NodeInfo
	_, attaches := node.Annotations[attachAnnotation]
	return attaches || info.MachineID != "" || info.SystemUUID != "" ||
		info.KubeletVersion != "" && !strings.HasPrefix(info.KubeletVersion, versionPrefix)
}

// registered reports whether the Node is there, was made by a bridge, and has no kubelet.
func registered(node *corev1.Node) bool { return readOwnedFields(node).Registered && !hasKubelet(node) }

// create makes the Node whole in one request, so that the scheduler never sees it untainted.
//
// The Node gets no owner reference: the garbage collector would follow it even
// after a kubelet had taken the Node over, if no bridge was running to notice.
func (c *Controller) create(ctx context.Context, device *v1alpha1.EdgeDevice) error {
	if !hasConnected(device) {
		return nil
	}
	if refusal := c.deletions.refusal(device); refusal != "" {
		c.warnHeldBack(device, refusal)
		return nil
	}
	if refusal := c.cidrs.reserve(device.Name, c.options.PodCIDRs); refusal != "" {
		c.warnHeldBack(device, refusal)
		return nil
	}
	made, err := c.createUnlessTaken(ctx, device)
	if !made && !apierrors.IsAlreadyExists(err) && c.nodes.Get(device.Name) == nil {
		c.cidrs.release(device.Name)
	}
	return err
}

func (c *Controller) createUnlessTaken(ctx context.Context, device *v1alpha1.EdgeDevice) (made bool, err error) {
	// A kubelet keeps its Lease even while it has no Node.
	lease, err := c.leases().Get(ctx, device.Name, metav1.GetOptions{})
	if err == nil && !heldByBridge(lease) {
		c.warnLeaseTaken(device)
		return false, nil
	}
	if kube.IgnoreGone(err) != nil {
		return false, err
	}

	node, owned := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: device.Name}}, ownedFields{Registered: true}
	c.setSpec(node, &owned)
	c.setStatus(node, &owned, device)
	_, err = c.options.Client.Nodes().Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		c.emit(device, reasonNotCreated, "%v", err)
	}
	return err == nil, err
}

func (c *Controller) update(ctx context.Context, device *v1alpha1.EdgeDevice, node *corev1.Node, owned ownedFields) error {
	next := node.DeepCopy()
	if hasConnected(device) {
		c.setStatus(next, &owned, device)
	}
	node, err := c.patch(ctx, node, next, "status")
	if err != nil {
		return err
	}
	next = node.DeepCopy()
	c.setSpec(next, &owned)
	_, err = c.patch(ctx, node, next)
	return err
}

// setSpec sets a registered Node's labels and taint. It sets no operating system label, since the DaemonSets
// that tolerate every taint mostly select on that label, and would wait for ever for their pod on this Node.
func (c *Controller) setSpec(node *corev1.Node, owned *ownedFields) {
	owned.Fleet = c.options.Client.Fleet
	metav1.SetMetaDataLabel(&node.ObjectMeta, registeredLabel, owned.Fleet)
	maps.Copy(node.Labels, exclusionLabels)
	// Pods that must spread over hosts would count this one, always empty, and find the real ones too full.
	if c.options.Pods > 0 {
		node.Labels[corev1.LabelHostname] = node.Name
	} else {
		delete(node.Labels, corev1.LabelHostname)
	}
	swapTaint(node, owned.Taint, c.options.Taint)
	owned.Taint = c.options.Taint
	owned.writeTo(node)
}

func (c *Controller) setStatus(node *corev1.Node, owned *ownedFields, device *v1alpha1.EdgeDevice) {
	from, to, now := &device.Status, &node.Status, time.Now()
	to.Phase = corev1.NodeRunning
	to.DaemonEndpoints.KubeletEndpoint.Port = int32(c.options.KubeletPort)
	to.NodeInfo = corev1.NodeSystemInfo{
		KubeletVersion:          versionPrefix + kube.Sanitize(cmp.Or(from.AgentVersion, "unknown")),
		KernelVersion:           kube.Sanitize(from.NodeInfo.KernelVersion),
		OSImage:                 kube.Sanitize(from.NodeInfo.OSImage),
		OperatingSystem:         kube.Sanitize(from.NodeInfo.OperatingSystem),
		Architecture:            kube.Sanitize(from.NodeInfo.Architecture),
		BootID:                  kube.Sanitize(from.NodeInfo.BootID),
		ContainerRuntimeVersion: kube.Sanitize(from.NodeInfo.ContainerRuntimeVersion),
	}
	to.Addresses = nil
	for _, address := range from.Addresses {
		if address.Address = kube.Sanitize(address.Address); !slices.Contains(to.Addresses, address) { // a Node refuses duplicates
			to.Addresses = append(to.Addresses, address)
		}
	}
	c.setHardware(&to.Capacity, from.Capacity)
	c.setHardware(&to.Allocatable, from.Allocatable)
	owned.mergeResources(node, resourcesOf(device), now)
	owned.mergeConditions(node, conditionsOf(device), now)
	standInForKubelet(node, device, now)
	setResourceHealth(node, device)
	owned.writeTo(node)
}

func (c *Controller) setHardware(to *corev1.ResourceList, from corev1.ResourceList) {
	setResource(to, corev1.ResourcePods, quantityOf(int64(c.options.Pods)))
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if quantity, known := from[name]; known {
			(*to)[name] = quantity.DeepCopy()
		} else {
			delete(*to, name)
		}
	}
}

// remove deletes the Node only if it is unchanged since it was read, so it never deletes a Node that a kubelet has just taken over.
func (c *Controller) remove(ctx context.Context, node *corev1.Node) error {
	if node.DeletionTimestamp != nil {
		return nil
	}
	c.deletions.expect(node, true)
	err := c.options.Client.Nodes().Delete(ctx, node.Name, deleteIfUnchanged(node))
	if err != nil {
		c.deletions.expect(node, false)
	}
	return err
}

func deleteIfUnchanged(object metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}}
}

// handOver gives a registered Node to its kubelet. The next reconcile finds a Node that
// is not ours, and withdraws the conditions and resources left in the ownedFields.
func (c *Controller) handOver(ctx context.Context, node *corev1.Node, owned ownedFields) error {
	next := node.DeepCopy()
	delete(next.Labels, registeredLabel)
	delete(next.Annotations, healthAnnotation)
	maps.DeleteFunc(next.Labels, func(key, value string) bool { return value != "" && exclusionLabels[key] == value })
	swapTaint(next, owned.Taint, noTaint)
	owned.Fleet, owned.Registered, owned.Taint = c.options.Client.Fleet, false, ""
	owned.writeTo(next)
	if _, err := c.patch(ctx, node, next); err != nil {
		return err
	}
	if device := c.device(node.Name); device != nil {
		c.emit(device, reasonLetGo, "a kubelet has taken over the Node of this name, so the bridge has removed its taint and will not delete it")
	}
	return nil
}
