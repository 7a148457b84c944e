package issuerclient

import (
	"context"
	"net"

	"github.com/outvane/outvane/internal/mqtt"
)

// ProbeDevicePort runs [mqtt.Endpoint.ProbeTLS] on the device port, with a certificate like those that the bridge signs.
// If revoked is set, the certificate has the serial number that was revoked last.
func (c Client) ProbeDevicePort(ctx context.Context, revoked bool) error {
	ctx, cancel := context.WithTimeout(ctx, c.Wait)
	defer cancel()
	login, err := c.Authority.SignerTestBundle(revoked)
	if err != nil {
		return err
	}
	endpoint, err := mqtt.Broker{InMemory: &login}.Resolve()
	if err != nil {
		return err
	}
	if given, err := (mqtt.Broker{URL: c.Broker.URL, InMemory: &login}).Resolve(); err == nil {
		given.URL.Scheme, given.URL.Host = "mqtts", net.JoinHostPort(given.URL.Hostname(), endpoint.URL.Port())
		endpoint = given
	}
	return endpoint.ProbeTLS(ctx)
}
