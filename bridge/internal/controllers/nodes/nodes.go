// Package nodes shows EdgeDevices as Kubernetes Nodes: it makes a Node for each,
// or adds to the Node that a device's kubelet keeps.
package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/rs/zerolog"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
)

// Mode says what a [Controller] does for a device.
type Mode string

// The modes, spelled as in --nodes.
const (
	Register Mode = "register" // make a Node and keep its Lease
	Augment  Mode = "augment"  // add conditions and extended resources to a labelled Node
)

const (
	defaultLeasePeriod = 10 * time.Second
	nodePause          = 250 * time.Millisecond
	nodeWorkers        = 8
	// At 20 ms a write, that is room for 16,000 Leases in the default period.
	leaseWorkers = 32
)

// Options configure a [Controller]. Those after Mode matter only to [Register].
type Options struct {
	Client  *kube.Client
	Devices *kube.Cache[*v1alpha1.EdgeDevice]
	Events  *kube.Events
	Mode    Mode
	// Taint has passed [CheckTaint]. Empty means [DefaultTaint].
	Taint string
	// Pods is how many pods a Node says that it can run.
	Pods int
	// PodCIDRs is how many Nodes may be made in a cluster that gives each a pod CIDR.
	PodCIDRs int
	// KubeletPort is not published if zero.
	KubeletPort int
	// LeasePeriod is the time between renewals of one Lease. Zero means 10 s.
	LeasePeriod time.Duration
}

// Controller keeps Nodes in step with one fleet's EdgeDevices.
type Controller struct {
	options Options
	nodes   *kube.Cache[*corev1.Node]
	// Leases have their own workers, so that renewals never delay the write of a Node's conditions.
	nodeQueue, leaseQueue *kube.Queue[string]

	cidrs      *podCIDRs
	deletions  *deletions
	skippedLog zerolog.Logger
}

// New makes no request. Call it before the Devices cache runs.
func New(o Options) *Controller {
	o.Taint = cmp.Or(o.Taint, DefaultTaint)
	o.LeasePeriod = cmp.Or(o.LeasePeriod, defaultLeasePeriod)
	c := &Controller{options: o, nodes: newCache(o.Client)}
	c.cidrs, c.deletions = newPodCIDRs(), newDeletions(o.LeasePeriod)
	c.skippedLog = o.Client.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Minute})
	c.nodeQueue = kube.NewQueue(o.Client, "nodes", nodePause, c.syncNode)
	c.leaseQueue = kube.NewQueue(o.Client, "leases", 0, c.syncLease)
	o.Devices.OnChange(func(old, current *v1alpha1.EdgeDevice) { c.nodeQueue.Add(cmp.Or(current, old).Name) })
	c.nodes.OnChange(c.nodeChanged)
	return c
}

func (c *Controller) nodeChanged(old, current *corev1.Node) {
	name := cmp.Or(current, old).Name
	defer c.nodeQueue.Add(name)
	if c.options.Mode != Register {
		return
	}
	c.cidrs.note(name, current, c.options.Client.Fleet)
	if current == nil && registered(old) {
		c.deletions.note(old)
	}
	if leaseIsDue(old, current) {
		c.leaseQueue.Add(name)
	}
}

// Run writes until ctx ends. Call it once the Devices cache has synced, since it
// removes what it wrote for any device that is not there.
func (c *Controller) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.nodes.Run(ctx) })
	if !c.nodes.WaitSynced(ctx) {
		return
	}
	running.Go(func() { c.nodeQueue.Run(ctx, nodeWorkers) })
	if c.options.Mode == Register {
		running.Go(func() { c.leaseQueue.Run(ctx, leaseWorkers) })
		running.Go(func() { c.paceLeases(ctx) })
		running.Go(func() { c.queueOrphanedLeases(ctx) })
		running.Go(func() { c.guardCIDRs(ctx) })
	}
}

func (c *Controller) syncNode(ctx context.Context, name string) error {
	device := c.device(name)
	node, err := c.nodeFor(ctx, name, device)
	if err != nil {
		return err
	}
	registering := c.options.Mode == Register
	if node == nil {
		if registering && device != nil {
			return c.create(ctx, device)
		}
		c.deletions.forget(name)
		return nil
	}

	owned := readOwnedFields(node)
	inFleet := owned.Fleet == c.options.Client.Fleet
	switch {
	case device == nil && !inFleet:
		return nil
	case owned.Registered && hasKubelet(node):
		return kube.IgnoreGone(c.handOver(ctx, node, owned))
	case owned.Registered && registering && device == nil:
		return kube.IgnoreGone(c.remove(ctx, node))
	case owned.Registered && registering:
		return kube.IgnoreGone(c.update(ctx, device, node, owned))
	case device != nil && !owned.Registered && !registering && node.Labels[v1alpha1.FleetLabel] == c.options.Client.Fleet:
		return kube.IgnoreGone(c.augment(ctx, device, node, owned))
	}

	if device != nil {
		c.warnNodeLeftAlone(device, owned)
	}
	if inFleet && !owned.Registered {
		return kube.IgnoreGone(c.withdraw(ctx, node, owned))
	}
	return nil
}

// device returns this fleet's device of that name, or nil.
func (c *Controller) device(name string) *v1alpha1.EdgeDevice {
	if device := c.options.Devices.Get(name); device != nil && c.options.Client.Owns(device) {
		return device
	}
	return nil
}

// patch sends what differs between two Nodes, if anything, provided that the
// stored Node is still the old one. Unlike an update, it keeps the fields of a
// Kubernetes newer than our types.
func (c *Controller) patch(ctx context.Context, old, next *corev1.Node, subresource ...string) (*corev1.Node, error) {
	if equality.Semantic.DeepEqual(old, next) {
		return old, nil
	}
	unversioned := *old
	unversioned.ResourceVersion = "" // so that the patch includes it, as a precondition
	before, beforeErr := json.Marshal(&unversioned)
	after, afterErr := json.Marshal(next)
	difference, err := jsonpatch.CreateMergePatch(before, after)
	if err := cmp.Or(beforeErr, afterErr, err); err != nil {
		return nil, err
	}
	return c.options.Client.Nodes().Patch(ctx, old.Name, types.MergePatchType, difference, metav1.PatchOptions{}, subresource...)
}
