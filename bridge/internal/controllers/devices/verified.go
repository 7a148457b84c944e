package devices

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

const (
	// verifyStep is how far a device's lastVerifiedTime may lag behind the evidence before a refresh is due.
	verifyStep = 10 * time.Minute
	scanPeriod = 15 * time.Second
)

// VerifiedTime returns the lastVerifiedTime for a status, or zero. The time advances
// only while the status and the fleet agree on the reason of the Ready condition.
func VerifiedTime(f *fleet.Fleet, status *v1alpha1.EdgeDeviceStatus, d fleet.Device) time.Time {
	switch shown := meta.FindStatusCondition(status.Conditions, topics.Ready); {
	case Liveness(status) == fleet.Pending && d.State == nil: // it has never connected, and that holds up to the bridge's last probe
		asOf, _ := f.Verified()
		return asOf
	case shown != nil && shown.Reason == Ready(d).Reason && !d.Verified.IsZero():
		return d.Verified
	}
	return lastVerified(status)
}

func lastVerified(status *v1alpha1.EdgeDeviceStatus) time.Time {
	if status.LastVerifiedTime == nil {
		return time.Time{}
	}
	return status.LastVerifiedTime.Time
}

// Timestamp rounds a time down to what the API server keeps. It returns nil for zero.
func Timestamp(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t).Rfc3339Copy())
}

// verificationDue reports whether the evidence for a status is so much newer than its lastVerifiedTime that a write is due.
func (c *Controller) verificationDue(object *v1alpha1.EdgeDevice, d fleet.Device) bool {
	step := verifyStep
	if name := c.verifyEarly.Load(); name != nil && *name == object.Name { // see keepVerified
		step = v1alpha1.VerifyPeriod / 2
	}
	return VerifiedTime(c.fleet, &object.Status, d).Sub(lastVerified(&object.Status)) >= step
}

// restoreFleet hands the fleet what earlier bridges knew.
func (c *Controller) restoreFleet() {
	saved := map[string]fleet.SavedStatus{}
	for object := range c.cache.All() {
		if c.client.Owns(object) {
			saved[object.Name] = fleet.SavedStatus{
				Verified:  lastVerified(&object.Status),
				Duplicate: meta.IsStatusConditionTrue(object.Status.Conditions, v1alpha1.ConditionDuplicateName),
			}
		}
	}
	c.fleet.Restore(saved)
}

// keepVerified queues the devices whose lastVerifiedTime is due. It also refreshes that of one
// device about every minute, which tells the next bridge when this one last had evidence.
func (c *Controller) keepVerified(ctx context.Context) {
	for tick := time.Tick(scanPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		var newestWritten, newestKnown time.Time
		var best string
		c.verifyEarly.Store(nil)
		for object := range c.cache.All() {
			if !c.client.Owns(object) {
				continue
			}
			d, _ := c.fleet.Device(object.Name)
			if c.verificationDue(object, d) {
				c.refreshQueue.Add(object.Name)
			}
			if written := lastVerified(&object.Status); written.After(newestWritten) {
				newestWritten = written
			}
			if known := VerifiedTime(c.fleet, &object.Status, d); known.After(newestKnown) {
				newestKnown, best = known, object.Name
			}
		}
		if newestKnown.Sub(newestWritten) >= v1alpha1.VerifyPeriod-scanPeriod {
			c.verifyEarly.Store(&best)
			c.refreshQueue.Add(best)
		}
	}
}
