// Package groups adds up EdgeDevices into the status of EdgeGroups.
package groups

import (
	"cmp"
	"context"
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

// A pass reads every device, so its pace, and not the devices' changes, sets the cost.
const (
	changeRest    = time.Second
	refreshPeriod = 5 * time.Second
)

// Writer writes the status of the fleet's groups.
type Writer struct {
	client  *kube.Client
	fleet   *fleet.Fleet
	devices *devices.Cache
	groups  *kube.Cache[*v1alpha1.EdgeGroup]
	changes *kube.Queue[string]
	refresh *kube.Queue[string]
	// all has a single key, and merges the devices' changes before they fan out to the groups.
	all *kube.Queue[struct{}]
}

// NewWriter returns a writer that follows the cache of devices.
func NewWriter(client *kube.Client, view *fleet.Fleet, cache *devices.Cache) *Writer {
	w := &Writer{client: client, fleet: view, devices: cache}
	w.groups = kube.NewCache(client, "edgegroups", client.Groups(), &v1alpha1.EdgeGroup{}, "")
	w.changes = kube.NewQueue(client, "groups", changeRest, w.writeChange)
	w.refresh = kube.NewQueue(client, "group_usage", 0, w.writeRefresh)
	w.all = kube.NewQueue(client, "all_groups", changeRest/4, func(context.Context, struct{}) error {
		w.addAll(w.changes)
		return nil
	})
	w.groups.OnChange(func(_, group *v1alpha1.EdgeGroup) {
		if group != nil {
			w.changes.Add(group.Name)
		}
	})
	cache.OnChange(func(_, _ *v1alpha1.EdgeDevice) { w.all.Add(struct{}{}) })
	view.Watch(fleet.Watcher{Connectivity: func() { w.all.Add(struct{}{}) }})
	return w
}

// Run writes until ctx ends. The cache of devices must have synced.
func (w *Writer) Run(ctx context.Context) {
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { w.groups.Run(ctx) })
	parts.Go(func() { w.all.Run(ctx, 1) })
	parts.Go(func() { w.changes.Run(ctx, 2) })
	parts.Go(func() { w.refresh.Run(ctx, 1) })
	for tick := time.Tick(refreshPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			w.addAll(w.refresh)
		}
	}
}

func (w *Writer) addAll(queue *kube.Queue[string]) {
	for group := range w.groups.All() {
		queue.Add(group.Name)
	}
}

func (w *Writer) writeChange(ctx context.Context, name string) error {
	group, status := w.recompute(name)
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
	return w.write(ctx, group, status)
}

func (w *Writer) writeRefresh(ctx context.Context, name string) error {
	if _, status := w.recompute(name); status == nil {
		return nil
	}
	if err := w.client.Budget.Wait(ctx); err != nil {
		return err
	}
	if group, status := w.recompute(name); status != nil {
		return w.write(ctx, group, status)
	}
	return nil
}

// recompute returns a group and its new status, which is nil if there is nothing to write.
func (w *Writer) recompute(name string) (*v1alpha1.EdgeGroup, *v1alpha1.EdgeGroupStatus) {
	group := w.groups.Get(name)
	if group == nil || !w.client.Owns(group) || !w.fleet.CanAggregate() {
		return nil, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&group.Spec.Selector)
	if err != nil {
		selector = labels.Nothing()
	}
	old, members, cause := cmp.Or(group.Status, &v1alpha1.EdgeGroupStatus{}), w.members(selector), w.fleet.CutOffCause()
	status, usage := sum(members, cause != "")
	status.Usage, status.UsagePercent = usage.Round(old.UsagePercent)
	if status.ObservedGeneration = group.Generation; err != nil {
		status.Error = kube.Plain(err.Error())
	}
	status.Conditions, status.LastVerifiedTime = slices.Clone(old.Conditions), old.LastVerifiedTime
	setConditions(status, members, cause)

	verified, _ := w.fleet.Verified()
	for _, m := range members {
		if m.verified.Before(verified) {
			verified = m.verified
		}
	}
	due := verified.Sub(cmp.Or(old.LastVerifiedTime, &metav1.Time{}).Time) >= v1alpha1.VerifyPeriod
	if !due && equality.Semantic.DeepEqual(status, old) {
		return nil, nil
	}
	// With no evidence of its own, as when it starts cut off, a bridge leaves the time of the last one's.
	if !verified.IsZero() || cause == "" {
		status.LastVerifiedTime = devices.Timestamp(verified)
	}
	return group, status
}

func (w *Writer) members(selector labels.Selector) (members []member) {
	for object := range w.devices.All() {
		if w.client.Owns(object) && selector.Matches(labels.Set(object.Labels)) {
			d, _ := w.fleet.Device(object.Name)
			members = append(members, member{object, devices.UsageOf(d), devices.Verified(w.fleet, &object.Status, d)})
		}
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

func (w *Writer) write(ctx context.Context, group *v1alpha1.EdgeGroup, status *v1alpha1.EdgeGroupStatus) error {
	updated := *group
	updated.Status = status
	_, err := w.client.Groups().UpdateStatus(ctx, &updated, metav1.UpdateOptions{})
	return kube.IgnoreGone(err)
}
