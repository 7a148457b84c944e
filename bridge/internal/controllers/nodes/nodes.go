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

// Mode says what a [Writer] does for a device.
type Mode string

// The modes, spelled as in --nodes.
const (
	Register Mode = "register" // make a Node and keep its Lease
	Augment  Mode = "augment"  // add conditions and extended resources to a labelled Node
)

const (
	defaultLeasePeriod = 10 * time.Second
	nodeRest           = 250 * time.Millisecond
	nodeWorkers        = 8
	// At 20 ms a write, that is room for 16,000 Leases in the default period.
	leaseWorkers = 32
)

// Options configure a [Writer]. Those after Mode matter only to [Register].
type Options struct {
	Client *kube.Client
	// Devices may hold other fleets' devices too.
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

// Writer keeps Nodes in step with one fleet's EdgeDevices.
type Writer struct {
	options Options
	// All Nodes: a name may be taken by any, and one may lose its label while the bridge is down.
	nodes *kube.Cache[*corev1.Node]
	// Leases have their own workers, so that no number of renewals delays a condition.
	nodeQueue, leaseQueue *kube.Queue[string]

	cidrs      *podCIDRs
	deletions  *deletions
	skippedLog zerolog.Logger
}

// New makes no request. Call it before the Devices cache runs.
func New(o Options) *Writer {
	o.Taint = cmp.Or(o.Taint, DefaultTaint)
	o.LeasePeriod = cmp.Or(o.LeasePeriod, defaultLeasePeriod)
	w := &Writer{options: o, nodes: kube.NewCache(o.Client, "nodes", o.Client.Nodes(), &corev1.Node{}, "")}
	w.cidrs, w.deletions = newPodCIDRs(), newDeletions(o.LeasePeriod)
	w.skippedLog = o.Client.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Minute})
	w.nodeQueue = kube.NewQueue(o.Client, "nodes", nodeRest, w.syncNode)
	w.leaseQueue = kube.NewQueue(o.Client, "leases", 0, w.syncLease)
	o.Devices.OnChange(func(old, current *v1alpha1.EdgeDevice) { w.nodeQueue.Add(cmp.Or(current, old).Name) })
	w.nodes.OnChange(w.nodeChanged)
	return w
}

func (w *Writer) nodeChanged(old, current *corev1.Node) {
	name := cmp.Or(current, old).Name
	defer w.nodeQueue.Add(name)
	if w.options.Mode != Register {
		return
	}
	w.cidrs.note(name, current, w.options.Client.Fleet)
	if current == nil && registered(old) {
		w.deletions.note(old)
	}
	if leaseIsDue(old, current) {
		w.leaseQueue.Add(name)
	}
}

// Run writes until ctx ends. Call it once the Devices cache has synced, since it
// removes what it wrote for any device that is not there.
func (w *Writer) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { w.nodes.Run(ctx) })
	if !w.nodes.WaitSynced(ctx) {
		return
	}
	running.Go(func() { w.nodeQueue.Run(ctx, nodeWorkers) })
	if w.options.Mode == Register {
		running.Go(func() { w.leaseQueue.Run(ctx, leaseWorkers) })
		running.Go(func() { w.paceLeases(ctx) })
		running.Go(func() { w.findLeases(ctx) })
		running.Go(func() { w.guardCIDRs(ctx) })
	}
}

func (w *Writer) syncNode(ctx context.Context, name string) error {
	device, node := w.device(name), w.nodes.Get(name)
	registering := w.options.Mode == Register
	if node == nil {
		if registering && device != nil {
			return w.create(ctx, device)
		}
		w.deletions.forget(name)
		return nil
	}

	owned := readOwnedFields(node)
	inFleet := owned.Fleet == w.options.Client.Fleet
	switch {
	case device == nil && !inFleet:
		return nil
	case owned.Registered && hasKubelet(node):
		return kube.IgnoreGone(w.handOver(ctx, node, owned))
	case owned.Registered && registering && device == nil:
		return kube.IgnoreGone(w.remove(ctx, node))
	case owned.Registered && registering:
		return kube.IgnoreGone(w.update(ctx, device, node, owned))
	case device != nil && !owned.Registered && !registering && node.Labels[v1alpha1.FleetLabel] == w.options.Client.Fleet:
		return kube.IgnoreGone(w.augment(ctx, device, node, owned))
	}

	if device != nil {
		w.refuseNode(device, owned)
	}
	if inFleet && !owned.Registered {
		return kube.IgnoreGone(w.withdraw(ctx, node, owned))
	}
	return nil
}

// device returns this fleet's device of that name, or nil.
func (w *Writer) device(name string) *v1alpha1.EdgeDevice {
	if device := w.options.Devices.Get(name); device != nil && w.options.Client.Owns(device) {
		return device
	}
	return nil
}

// patch sends what differs between two Nodes, if anything, provided that the
// stored Node is still the old one. Unlike an update, it keeps the fields of a
// Kubernetes newer than our types.
func (w *Writer) patch(ctx context.Context, old, next *corev1.Node, subresource ...string) (*corev1.Node, error) {
	if equality.Semantic.DeepEqual(old, next) {
		return old, nil
	}
	unversioned := *old
	unversioned.ResourceVersion = "" // so that the difference includes it
	before, beforeErr := json.Marshal(&unversioned)
	after, afterErr := json.Marshal(next)
	difference, err := jsonpatch.CreateMergePatch(before, after)
	if err := cmp.Or(beforeErr, afterErr, err); err != nil {
		return nil, err
	}
	return w.options.Client.Nodes().Patch(ctx, old.Name, types.MergePatchType, difference, metav1.PatchOptions{}, subresource...)
}
