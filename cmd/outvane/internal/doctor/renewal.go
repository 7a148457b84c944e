package doctor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"github.com/outvane/outvane/cmd/outvane/internal/issuerclient"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/mqtt"
)

// renewal checks what a device needs to join and renew: the device port, and the bridge's issuer.
func (c *checker) renewal(ctx context.Context) Finding {
	a := c.Authority
	if err := a.CheckSigner(); err != nil {
		return newFinding(Warning, "%v", err)
	}
	client := issuerclient.Client{Authority: a, Broker: c.Broker, Wait: min(c.Wait, 15*time.Second) + 4*c.subscriber.conn.RoundTrip()}
	err := client.ProbeDevicePort(ctx, false)
	if op, _ := errors.AsType[*net.OpError](err); op != nil && op.Op == "remote error" {
		return newFinding(Broken, "the device port refuses what the bridge signs (%v): give the broker %s, and reload it", op.Err, a.BrokerDir())
	} else if err != nil {
		return newFinding(Warning, "no device can join or renew unless it reaches %s, which this machine does not (%v): restart the broker on %s, and open that port", a.DeviceURL(), err, a.BrokerDir())
	}
	if len(a.ForBridge().Revoked) > 0 && !mqtt.Revoked(client.ProbeDevicePort(ctx, true)) {
		return newFinding(Broken, "the device port still admits a revoked certificate: give the broker all of %s, and reload it", a.BrokerDir())
	}
	status, err := client.Status(ctx)
	if err != nil {
		return newFinding(Warning, "no device can join, and renewals may fail too, since %v", err)
	}
	ends := status.Expiries()
	for _, name := range a.Names() {
		if id, _ := a.Identity(name); id.Role == bundle.Device && !id.Expires.IsZero() {
			ends[name] = cmp.Or(ends[name], id.Expires)
		}
	}
	due, soonest := 0, ""
	for name, end := range ends {
		if id, _ := a.Identity(name); !id.Retired && time.Until(end) < renewalDue {
			if due++; soonest == "" || end.Before(ends[soonest]) {
				soonest = name
			}
		}
	}
	if due > 0 {
		return newFinding(Warning, "certificates in use that end within 30 days: %d, first that of %s: see outvane list", due, soonest)
	}
	return newFinding(OK, "devices can join and renew at %s", a.DeviceURL())
}
