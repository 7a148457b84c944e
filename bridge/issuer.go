package bridge

import (
	"cmp"
	"context"

	"github.com/outvane/outvane/bridge/internal/issuer"
	"github.com/outvane/outvane/internal/mqtt"
)

// newIssuer keeps the issuer's state beside the Lease, or with no cluster in the fleet's folder.
func (b *bridge) newIssuer(devices issuer.Devices, connect func(context.Context, mqtt.Options, mqtt.Session)) *issuer.Issuer {
	c := b.settings
	store := issuer.InFolder(c.fleetDir)
	if b.client != nil {
		store = issuer.InCluster(b.client, cmp.Or(c.leaseNamespace, b.client.Namespace))
	}
	return issuer.New(issuer.Options{
		Fleet: c.fleet, Broker: c.broker, Connect: connect, Devices: devices, Store: store, Metrics: b.issuerMetrics, Log: b.log,
		// The labels that it signs must be believed, even if the bridge's own connection is older than its bundle.
		NewSigner: func() {
			if t := b.term.Load(); t != nil {
				t.trustAuthority()
			}
		},
	})
}
