package devices

import (
	"context"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

// ensureObject returns the device's object, made and labelled as need be, or nil if there is none to write to.
func (c *Controller) ensureObject(ctx context.Context, d fleet.Device) (*v1alpha1.EdgeDevice, error) {
	object := c.cache.Get(d.Name)
	if object == nil {
		// An expected device without an object is being deleted.
		if d.State == nil || d.Expected {
			return nil, nil
		}
		// Its Events follow when the cache shows it.
		object, _ = c.enrolments.label(&v1alpha1.EdgeDevice{ObjectMeta: metav1.ObjectMeta{Name: d.Name}}, c.client.Fleet, d.State)
		return c.client.Devices().Create(ctx, object, metav1.CreateOptions{})
	}
	if other, labelled := object.Labels[v1alpha1.FleetLabel]; labelled && other != c.client.Fleet {
		c.events.Emit(kube.Event{
			Object: Reference(object), Reason: "NameTaken",
			Message: "A device of the fleet " + c.client.Fleet + " has this name too, and is left out. Device names must be unique in a cluster.",
		})
		return nil, nil
	}
	if d.State == nil {
		if !c.client.Owns(object) {
			return nil, nil
		}
		return object, nil
	}
	labelled, events := c.enrolments.label(object, c.client.Fleet, d.State)
	for _, event := range events {
		c.events.Emit(event)
	}
	if maps.Equal(labelled.Labels, object.Labels) && maps.Equal(labelled.Annotations, object.Annotations) {
		return object, nil
	}
	object, err := c.client.Devices().Update(ctx, labelled, metav1.UpdateOptions{})
	if err != nil {
		return nil, kube.IgnoreGone(err)
	}
	return object, nil
}
