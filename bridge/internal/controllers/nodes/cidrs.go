package nodes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/outvane/outvane/bridge/internal/kube"
)

// podCIDRs keeps registered Nodes from using up the cluster's pod CIDRs. A controller
// manager that allocates them gives one to every Node, and does not publish how many it has.
// Giving our Nodes a made-up CIDR is no solution: the controller manager fails to restart if a CIDR is outside its range.
type podCIDRs struct {
	mu sync.Mutex
	// allocated holds the Nodes that have a CIDR. Any one shows that the cluster gives them out.
	allocated map[string]bool
	// ours holds this fleet's registered Nodes, and those being made.
	ours map[string]bool
	// waiting holds the real Nodes that have no CIDR.
	waiting map[string]waitingNode
}

type waitingNode struct {
	since time.Time
	// cidrFreed says that a registered Node has been deleted to free a CIDR for this Node.
	cidrFreed bool
}

func newPodCIDRs() *podCIDRs {
	return &podCIDRs{allocated: map[string]bool{}, ours: map[string]bool{}, waiting: map[string]waitingNode{}}
}

// note records a Node's new state, which is nil if the Node has gone.
func (p *podCIDRs) note(name string, node *corev1.Node, fleet string) {
	hasCIDR, isRegistered := node != nil && node.Spec.PodCIDR != "", registered(node)
	p.mu.Lock()
	defer p.mu.Unlock()
	setMember(p.allocated, name, hasCIDR)
	setMember(p.ours, name, isRegistered && readOwnedFields(node).Fleet == fleet)
	if node == nil || hasCIDR || isRegistered {
		delete(p.waiting, name)
	} else if _, known := p.waiting[name]; !known {
		p.waiting[name] = waitingNode{since: time.Now()}
	}
}

func setMember(set map[string]bool, name string, member bool) {
	if member {
		set[name] = true
	} else {
		delete(set, name)
	}
}

// reserve counts a Node that is about to be made, or says why none may be.
func (p *podCIDRs) reserve(name string, allowed int) (refusal string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case len(p.allocated) == 0:
	case len(p.ours) >= allowed && !p.ours[name]:
		return "this cluster gives every Node a pod CIDR, which real Nodes need: raise --node-pod-cidrs to the number that it can spare"
	case len(p.waiting) > 0:
		return "a real Node is waiting for a pod CIDR, and comes first"
	}
	p.ours[name] = true
	return ""
}

// release undoes reserve.
func (p *podCIDRs) release(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.ours, name)
}

// overdue returns a real Node that has waited longer than limit with no CIDR freed for it, and our Nodes, which could be deleted to free one.
func (p *podCIDRs) overdue(limit time.Duration) (name string, ours []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, node := range p.waiting {
		if len(p.allocated) > 0 && !node.cidrFreed && time.Since(node.since) > limit {
			return name, slices.Sorted(maps.Keys(p.ours))
		}
	}
	return "", nil
}

func (p *podCIDRs) markCIDRFreed(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if node, waits := p.waiting[name]; waits {
		node.cidrFreed = true
		p.waiting[name] = node
	}
}

// guardCIDRs frees CIDRs for real Nodes if they run out despite reserve: --node-pod-cidrs
// may be too high, or our Nodes may have been made before it was set.
func (c *Controller) guardCIDRs(ctx context.Context) {
	errorLog := kube.ErrorLog{Log: c.options.Client.Log}
	limit := c.options.LeasePeriod / 2
	for tick := time.Tick(limit / 10); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		name, ours := c.cidrs.overdue(limit)
		if name == "" {
			continue
		}
		if err := c.freeCIDR(ctx, name, ours); err == nil {
			c.cidrs.markCIDRFreed(name)
			errorLog.Worked()
		} else if ctx.Err() == nil {
			errorLog.Failed("freeing a pod CIDR", err)
		}
	}
}

// freeCIDR frees one CIDR, if possible that of a stale or deleted device. Our Nodes that have no
// CIDR are removed first, since they are as likely to be given the free one as the real Node is.
func (c *Controller) freeCIDR(ctx context.Context, realNode string, ours []string) error {
	var leaving []*corev1.Node
	var holder, staleHolder *corev1.Node
	for _, name := range ours {
		switch node, device := c.nodes.Get(name), c.device(name); {
		case !registered(node) || node.DeletionTimestamp != nil:
		case node.Spec.PodCIDR == "":
			leaving = append(leaving, node)
		case device == nil || stale(device):
			staleHolder = node
		default:
			holder = node
		}
	}
	if holder = cmp.Or(staleHolder, holder); holder != nil {
		leaving = append(leaving, holder)
	}
	for _, node := range leaving {
		if err := c.remove(ctx, node); err != nil {
			return err
		}
		c.options.Client.Log.Warn().Str("node", node.Name).Str("waiting", realNode).Msg("deleted a registered Node, since a real one has no pod CIDR")
		if device := c.device(node.Name); device != nil {
			c.emit(device, reasonHeldBack, "its Node is deleted, since the real Node %s has no pod CIDR", realNode)
		}
	}
	return nil
}
