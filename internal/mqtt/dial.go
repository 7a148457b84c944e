package mqtt

import (
	"cmp"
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
func dial(ctx context.Context, e Endpoint, meter *Meter) (net.Conn, error) {
	if schemes[e.URL.Scheme].websocket {
		socket, err := dialWebsocket(ctx, e)
		if err != nil {
			return nil, err
		}
		return meter.watch(socket), nil
	}
	// MQTT's own keepalive is enough, and TCP's would cost a metered link more than the samples do.
	socket, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", e.URL.Host)
	if err != nil {
		return nil, err
	}
	if socket = meter.watch(socket); e.TLS == nil {
		return socket, nil
	}
	config := e.TLS.Clone()
	config.ServerName = cmp.Or(config.ServerName, e.URL.Hostname())
	secure := tls.Client(socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, err
	}
	return secure, nil
}

// dialWebsocket returns when ctx ends. Paho's dial takes no context, so it is left
// to run out its timeout, rather than hold up a stop and the last commit.
func dialWebsocket(ctx context.Context, e Endpoint) (net.Conn, error) {
	type result struct {
		socket net.Conn
		err    error
	}
	dialed := make(chan result)
	go func() {
		socket, err := mqtt.NewWebsocket(e.URL.String(), e.TLS, connectTimeout, nil, nil)
		select {
		case dialed <- result{socket, err}:
		case <-ctx.Done():
			if err == nil {
				socket.Close()
			}
		}
	}()
	select {
	case r := <-dialed:
		return r.socket, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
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
