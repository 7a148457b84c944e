package groups

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// Total is a group's figures for history. They come from the bridge's own view, and not from
// the devices' statuses, so they stay current while the API server is unreachable.
type Total struct {
	Name string
	// Devices counts the members that are ready, not_ready, stopped, lost and unknown.
	Devices map[string]int
	// Conditions counts, by type, the online members on which the condition is true. A type that none reports is absent.
	Conditions map[string]int
	// Usage is of the members that are online.
	Usage devices.Usage
}

// Totals adds up each of the fleet's groups that has a valid selector.
func (c *Controller) Totals() (totals []Total) {
	var selectors []labels.Selector
	for group := range c.groups.All() {
		if selector, err := metav1.LabelSelectorAsSelector(&group.Spec.Selector); err == nil && c.client.Owns(group) {
			selectors, totals = append(selectors, selector), append(totals, newTotal(group.Name))
		}
	}
	if len(totals) == 0 {
		return nil
	}
	for object := range c.devices.All() {
		for i, selector := range selectors {
			if c.client.Owns(object) && selector.Matches(labels.Set(object.Labels)) {
				d, _ := c.fleet.Device(object.Name)
				totals[i].add(d, c.fleet.LivenessOf(object.Name))
			}
		}
	}
	return totals
}

func newTotal(name string) Total {
	return Total{
		Name: name, Devices: map[string]int{"ready": 0, "not_ready": 0, "stopped": 0, "lost": 0, "unknown": 0},
		Conditions: map[string]int{}, Usage: devices.Usage{},
	}
}

func (t *Total) add(d fleet.Device, judged fleet.Liveness) {
	state := "unknown"
	switch ready := devices.Ready(d).Status; {
	case judged == fleet.Stopped:
		state = "stopped"
	case judged == fleet.Lost:
		state = "lost"
	case judged == fleet.Online && ready == metav1.ConditionTrue:
		state = "ready"
	case judged == fleet.Online && ready == metav1.ConditionFalse:
		state = "not_ready"
	}
	t.Devices[state]++
	if judged != fleet.Online || d.State == nil || d.StateOutdated {
		return
	}
	for _, c := range d.State.Conditions {
		if c.Type == topics.Ready {
			continue
		}
		count := t.Conditions[c.Type]
		if c.Status {
			count++
		}
		t.Conditions[c.Type] = count
	}
	t.Usage.AddSample(d.State, d.Sample)
}
