package devices

import (
	"context"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/fleet"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/topics"
)

// claim returns the device's object, made and labelled as need be, or nil if there is none to write to.
func (w *Writer) claim(ctx context.Context, d fleet.Device) (*v1alpha1.EdgeDevice, error) {
	object := w.cache.Get(d.Name)
	if object == nil {
		// An expected device without an object is being deleted.
		if d.State == nil || d.Expected {
			return nil, nil
		}
		meta := metav1.ObjectMeta{Name: d.Name, Labels: withLabels(nil, w.client.Fleet, d.State)}
		return w.client.Devices().Create(ctx, &v1alpha1.EdgeDevice{ObjectMeta: meta}, metav1.CreateOptions{})
	}
	if other, labelled := object.Labels[v1alpha1.FleetLabel]; labelled && other != w.client.Fleet {
		w.events.Emit(kube.Event{
			Object: Reference(object), Reason: "NameTaken",
			Message: "A device of the fleet " + w.client.Fleet + " has this name too, and is left out. Device names must be unique in a cluster.",
		})
		return nil, nil
	}
	if d.State == nil {
		if !w.client.Owns(object) {
			return nil, nil
		}
		return object, nil
	}
	labels := withLabels(object.Labels, w.client.Fleet, d.State)
	if maps.Equal(labels, object.Labels) {
		return object, nil
	}
	object = object.DeepCopy()
	object.Labels = labels
	object, err := w.client.Devices().Update(ctx, object, metav1.UpdateOptions{})
	if err != nil {
		return nil, kube.IgnoreGone(err)
	}
	return object, nil
}

// withLabels returns old with the fleet's label, and the device's own in place of its earlier ones.
func withLabels(old map[string]string, fleetName string, state *topics.State) map[string]string {
	labels := map[string]string{}
	for key, value := range old {
		if !strings.HasPrefix(key, v1alpha1.DeviceLabelPrefix) {
			labels[key] = value
		}
	}
	labels[v1alpha1.FleetLabel] = fleetName
	for key, value := range state.Labels {
		labels[v1alpha1.DeviceLabelPrefix+key] = value
	}
	return labels
}

// enrolments checks what the fleet's authority has signed for each device.
type enrolments struct{}
