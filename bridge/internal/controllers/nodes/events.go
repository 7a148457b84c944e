package nodes

import (
	"fmt"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/bridge/internal/kube"
)

// The reasons of the Events on an EdgeDevice.
const (
	reasonNameTaken   = "NodeNameTaken"
	reasonNotLabelled = "NodeNotLabelled"
	reasonFieldTaken  = "NodeFieldTaken"
	reasonNotCreated  = "NodeNotCreated"
	reasonHeldBack    = "NodeHeldBack"
	reasonLetGo       = "NodeLetGo"
)

func (c *Controller) emit(device *v1alpha1.EdgeDevice, reason, format string, args ...any) {
	c.options.Events.Emit(kube.Event{
		Object: devices.Reference(device),
		Normal: reason == reasonLetGo, Reason: reason, Message: fmt.Sprintf(format, args...),
	})
}

// warnHeldBack emits an Event, and now and then logs, why a device gets no Node.
func (c *Controller) warnHeldBack(device *v1alpha1.EdgeDevice, why string) {
	c.emit(device, reasonHeldBack, "%s", why)
	c.skippedLog.Warn().Str("device", device.Name).Str("why", why).Msg("not every device gets a Node; each that does not has the Event " + reasonHeldBack)
}

// warnNodeLeftAlone emits an Event that says why the Node that has a device's name is left alone.
func (c *Controller) warnNodeLeftAlone(device *v1alpha1.EdgeDevice, owned ownedFields) {
	switch {
	case c.options.Mode == Register:
		c.emit(device, reasonNameTaken, "the Node of this name is not the bridge's and is left alone: rename the device, or use --nodes augment if they are one machine")
	case owned.Registered:
		c.emit(device, reasonNameTaken, "the Node of this name was made by --nodes register and has no kubelet: delete it, or go back to that mode")
	default:
		c.emit(device, reasonNotLabelled, "the Node of this name is left alone: if they are one machine, label it %s=%s", v1alpha1.FleetLabel, c.options.Client.Fleet)
	}
}
