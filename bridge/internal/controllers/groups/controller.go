// Package groups adds up EdgeDevices into the status of EdgeGroups.
package groups

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

// Each reconcile reads every device, so these periods set the cost, however often devices change.
const (
	changePause   = time.Second
	refreshPeriod = 5 * time.Second
)

// Controller writes the status of the fleet's groups.
type Controller struct {
	client  *kube.Client
	fleet   *fleet.Fleet
	devices *devices.Cache
	groups  *kube.Cache[*v1alpha1.EdgeGroup]
	changes *kube.Queue[string]
	refresh *kube.Queue[string]
	// fanOut has a single key, so that a burst of device changes queues every group only once.
	fanOut *kube.Queue[struct{}]
}

// New returns a controller that follows the cache of devices.
func New(client *kube.Client, view *fleet.Fleet, cache *devices.Cache) *Controller {
	c := &Controller{client: client, fleet: view, devices: cache}
	c.groups = kube.NewCache(client, "edgegroups", client.Groups(), &v1alpha1.EdgeGroup{}, "")
	c.changes = kube.NewQueue(client, "groups", changePause, c.writeChange)
	c.refresh = kube.NewQueue(client, "group_usage", 0, c.writeRefresh)
	c.fanOut = kube.NewQueue(client, "all_groups", changePause/4, func(context.Context, struct{}) error {
		c.addAll(c.changes)
		return nil
	})
	c.groups.OnChange(func(_, group *v1alpha1.EdgeGroup) {
		if group != nil {
			c.changes.Add(group.Name)
		}
	})
	cache.OnChange(func(old, current *v1alpha1.EdgeDevice) {
		if changesGroups(old, current) {
			c.fanOut.Add(struct{}{})
		}
	})
	view.Watch(fleet.Watcher{Connectivity: func() { c.fanOut.Add(struct{}{}) }})
	return c
}

// changesGroups is false if only a device's usage, buffer counts or lastVerifiedTime changed. In a large
// fleet such updates never pause, and groups are refreshed every refreshPeriod anyway.
func changesGroups(old, current *v1alpha1.EdgeDevice) bool {
	if old == nil || current == nil || !maps.Equal(old.Labels, current.Labels) || len(old.Status.Usage) != len(current.Status.Usage) {
		return true
	}
	was, is := &old.Status, current.Status
	is.Usage, is.UsagePercent, is.Buffer, is.LastVerifiedTime = was.Usage, was.UsagePercent, was.Buffer, was.LastVerifiedTime
	return !equality.Semantic.DeepEqual(was, &is)
}

// Run writes until ctx ends. The cache of devices must have synced.
func (c *Controller) Run(ctx context.Context) {
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { c.groups.Run(ctx) })
	parts.Go(func() { c.fanOut.Run(ctx, 1) })
	parts.Go(func() { c.changes.Run(ctx, 2) })
	parts.Go(func() { c.refresh.Run(ctx, 1) })
	for tick := time.Tick(refreshPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			c.addAll(c.refresh)
		}
	}
}

func (c *Controller) addAll(queue *kube.Queue[string]) {
	for group := range c.groups.All() {
		queue.Add(group.Name)
	}
}

func (c *Controller) writeChange(ctx context.Context, name string) error {
	group, status := c.recompute(name)
	if status == nil {
		return nil
	}
	if old := group.Status; old != nil && len(old.Usage) == len(status.Usage) {
		unrefreshed := *status
		unrefreshed.Usage, unrefreshed.UsagePercent, unrefreshed.LastVerifiedTime = old.Usage, old.UsagePercent, old.LastVerifiedTime
		if equality.Semantic.DeepEqual(&unrefreshed, old) {
			return nil
		}
	}
	return c.write(ctx, group, status)
}

func (c *Controller) writeRefresh(ctx context.Context, name string) error {
	if _, status := c.recompute(name); status == nil {
		return nil
	}
	if err := c.client.RefreshBudget.Wait(ctx); err != nil {
		return err
	}
	if group, status := c.recompute(name); status != nil {
		return c.write(ctx, group, status)
	}
	return nil
}

// recompute returns a group and its new status, which is nil if there is nothing to write.
func (c *Controller) recompute(name string) (*v1alpha1.EdgeGroup, *v1alpha1.EdgeGroupStatus) {
	group := c.groups.Get(name)
	if group == nil || !c.client.Owns(group) || !c.fleet.CanAggregate() {
		return nil, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&group.Spec.Selector)
	if err != nil {
		selector = labels.Nothing()
	}
	old, members, cause := cmp.Or(group.Status, &v1alpha1.EdgeGroupStatus{}), c.members(selector), c.fleet.CutOffCause()
	status, usage := sum(members, cause != "")
	status.Usage, status.UsagePercent = usage.Round(old.UsagePercent)
	if status.ObservedGeneration = group.Generation; err != nil {
		status.Error = kube.Sanitize(err.Error())
	}
	status.Conditions, status.LastVerifiedTime = slices.Clone(old.Conditions), old.LastVerifiedTime
	setConditions(status, members, cause)

	verified, _ := c.fleet.Verified()
	for _, m := range members {
		if m.verified.Before(verified) {
			verified = m.verified
		}
	}
	due := verified.Sub(cmp.Or(old.LastVerifiedTime, &metav1.Time{}).Time) >= v1alpha1.VerifyPeriod
	if !due && equality.Semantic.DeepEqual(status, old) {
		return nil, nil
	}
	// A bridge that starts cut off from the broker has verified nothing, and keeps the previous bridge's time.
	if !verified.IsZero() || cause == "" {
		status.LastVerifiedTime = devices.Timestamp(verified)
	}
	return group, status
}

func (c *Controller) members(selector labels.Selector) []member {
	var objects []*v1alpha1.EdgeDevice
	for object := range c.devices.All() {
		if c.client.Owns(object) && selector.Matches(labels.Set(object.Labels)) {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b *v1alpha1.EdgeDevice) int { return cmp.Compare(a.Name, b.Name) })
	members := make([]member, len(objects))
	for i, object := range objects {
		d, _ := c.fleet.Device(object.Name)
		members[i] = member{object, d.State, d.Sample, devices.VerifiedTime(c.fleet, &object.Status, d)}
	}
	return members
}

func (c *Controller) write(ctx context.Context, group *v1alpha1.EdgeGroup, status *v1alpha1.EdgeGroupStatus) error {
	updated := *group
	updated.Status = status
	_, err := c.client.Groups().UpdateStatus(ctx, &updated, metav1.UpdateOptions{})
	return kube.IgnoreGone(err)
}
