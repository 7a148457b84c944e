package devices

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

// minRefreshGap is the least time between two refreshes of one device.
const minRefreshGap = 2 * time.Second

// writeRefresh is the worker of the refresh queue. It writes a device's status if a refresh is due.
func (c *Controller) writeRefresh(ctx context.Context, name string) error {
	if _, _, due := c.dueForRefresh(name); !due {
		return nil
	}
	if err := c.client.RefreshBudget.Wait(ctx); err != nil {
		return err
	}
	object, d, due := c.dueForRefresh(name) // a newer sample may have come during the wait
	if !due {
		return nil
	}
	// The write may advance lastVerifiedTime, which vouches for the whole status, so the rest must be current too.
	status := currentStatus(&object.Status, d, time.Now())
	return c.writeStatus(ctx, object, status, d)
}

// dueForRefresh returns a device's EdgeDevice and what the fleet knows of it. A refresh is
// due if the newest sample changes the status, or if lastVerifiedTime has fallen too far behind.
func (c *Controller) dueForRefresh(name string) (object *v1alpha1.EdgeDevice, d fleet.Device, due bool) {
	d, _ = c.fleet.Device(name)
	object = c.cache.Get(name)
	// There is nothing to refresh if the EdgeDevice is missing, is another fleet's, or has yet to get its first status.
	if object == nil || !c.client.Owns(object) || len(object.Status.Conditions) == 0 {
		return nil, d, false
	}
	return object, d, c.verificationDue(object, d) || usageOutdated(&object.Status, d)
}

// usageOutdated reports whether the newest sample would change the usage or the buffer's counts that a status shows.
func usageOutdated(status *v1alpha1.EdgeDeviceStatus, d fleet.Device) bool {
	scratch := *status
	setUsage(&scratch, d)
	return !equality.Semantic.DeepEqual(&scratch, status)
}
