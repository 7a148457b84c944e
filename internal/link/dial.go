package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

// dial opens the byte stream that MQTT runs on.
func dial(ctx context.Context, e Endpoint) (net.Conn, error) {
	// MQTT's own keepalive is enough, and TCP's would cost a metered link more than the samples do.
	dialer := &net.Dialer{KeepAlive: -1}
	switch {
	case schemes[e.URL.Scheme].websocket:
		return mqtt.NewWebsocket(e.URL.String(), e.TLS, connectTimeout, nil, nil)
	case e.TLS != nil:
		return (&tls.Dialer{NetDialer: dialer, Config: e.TLS}).DialContext(ctx, "tcp", e.URL.Host)
	}
	return dialer.DialContext(ctx, "tcp", e.URL.Host)
}

// explain adds the likely cure to an error from connecting.
func explain(err error) error {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return fmt.Errorf("the broker's certificate is valid from %s to %s, and this machine's clock says %s: set the clock, or renew the certificate",
			invalid.Cert.NotBefore.Format(time.DateOnly), invalid.Cert.NotAfter.Format(time.DateOnly), time.Now().UTC().Format(time.DateOnly))
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w: give the broker's authority with --ca-file", err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%w: this port does not speak TLS: check the URL's scheme and port", err)
	}
	if errors.Is(err, packets.ErrorRefusedNotAuthorised) || errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) {
		return fmt.Errorf("%w: check the username, password and client certificate", err)
	}
	if errors.Is(err, packets.ErrorNetworkError) {
		return fmt.Errorf("%w: check the URL's scheme and port, and whether the broker takes this client's certificate", err)
	}
	return err
}
