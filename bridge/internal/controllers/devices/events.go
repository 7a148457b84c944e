package devices

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// maxPendingEvents bounds one device's events that wait to become Kubernetes Events. The newest are kept.
const maxPendingEvents = 64

type pendingEvents struct {
	mu       sync.Mutex
	byDevice map[string][]topics.Event
}

func (p *pendingEvents) add(device string, event topics.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byDevice == nil {
		p.byDevice = map[string][]topics.Event{}
	}
	waiting := p.byDevice[device]
	p.byDevice[device] = append(waiting[max(0, len(waiting)+1-maxPendingEvents):], event)
}

func (p *pendingEvents) take(device string) []topics.Event {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer delete(p.byDevice, device)
	return p.byDevice[device]
}

// RecordEvent makes a Kubernetes Event of a device's event. It never blocks.
func (c *Controller) RecordEvent(device string, event topics.Event) {
	c.pendingEvents.add(device, event)
	c.queueChange(device)
}

func (c *Controller) emitPendingEvents(object *v1alpha1.EdgeDevice) {
	for _, e := range c.pendingEvents.take(object.Name) {
		event := kube.Event{Object: Reference(object), Reason: string(e.Type), Message: e.Message, ID: fmt.Sprint(e.RunID, "/", e.Seq)}
		if condition := e.Condition; condition != nil {
			event.Reason, event.Normal = condition.Reason, condition.Healthy()
			event.Message = cmp.Or(e.Message, condition.Message)
		}
		if e.Type == topics.WorkloadFaultEnded {
			event.Normal = true
		}
		event.Message = withEvidence(event.Message, e)
		if e.Reboot != nil {
			event.Normal = e.Reboot.Cause == topics.RebootClean
		}
		if input.PlausibleTime(e.Time) && e.Time.Before(time.Now()) {
			event.Time = e.Time
		}
		c.events.Emit(event)
	}
}

// emitLivenessEvent tells of the changes that only the bridge can see.
func (c *Controller) emitLivenessEvent(old *v1alpha1.EdgeDevice, status *v1alpha1.EdgeDeviceStatus) {
	const duplicate = v1alpha1.ConditionDuplicateName
	if meta.IsStatusConditionTrue(status.Conditions, duplicate) && !meta.IsStatusConditionTrue(old.Status.Conditions, duplicate) {
		c.events.Emit(kube.Event{Object: Reference(old), Reason: duplicate, Message: fleet.DuplicateMessage, ID: old.ResourceVersion})
	}
	was, is := Liveness(&old.Status), Liveness(status)
	// When the broker is out, an Event for each device would bury the one cause.
	if was == is || was == fleet.Pending || was == fleet.Unreachable && is == fleet.Online || is == fleet.Unreachable {
		return
	}
	event := kube.Event{Object: Reference(old), Normal: is != fleet.Lost, Reason: "LinkRestored", Message: "The device is heard again.", ID: old.ResourceVersion}
	if is.Stale() {
		ready := meta.FindStatusCondition(status.Conditions, topics.Ready)
		event.Reason, event.Message = ready.Reason, ready.Message
	}
	c.events.Emit(event)
}

// Reference names a device in an Event.
func Reference(object *v1alpha1.EdgeDevice) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "EdgeDevice", Name: object.Name, UID: object.UID}
}
