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

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/outvane/outvane/topics"
)

// dial opens the byte stream that MQTT runs on. It closes when ctx ends, and heard is called after each read.
func dial(ctx context.Context, e Endpoint, meter *Meter, heard func()) (net.Conn, error) {
	open := func(address string) (net.Conn, error) {
		socket, err := dialTCP(ctx, address, meter)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { socket.Close() })
		heard()
		return watchedConn{socket, meter, heard}, nil
	}
	if schemes[e.URL.Scheme].websocket {
		return dialWebsocket(ctx, e, open)
	}
	socket, err := open(e.URL.Host)
	if err != nil || e.TLS == nil {
		return socket, err
	}
	return startTLS(ctx, socket, e)
}

func startTLS(ctx context.Context, socket net.Conn, e Endpoint) (*tls.Conn, error) {
	config := cmp.Or(e.TLS, new(tls.Config)).Clone()
	config.ServerName = cmp.Or(config.ServerName, e.URL.Hostname())
	secure := tls.Client(socket, config)
	return secure, secure.HandshakeContext(ctx)
}

// DialTCP connects to the broker's port as [Dial] would, and sends nothing.
func (e Endpoint) DialTCP(ctx context.Context) (*net.TCPConn, error) {
	return dialTCP(ctx, e.URL.Host, nil)
}

func dialTCP(ctx context.Context, address string, meter *Meter) (*net.TCPConn, error) {
	// MQTT's own keepalive is enough, and TCP's would cost a metered link more than the samples do.
	socket, err := withEachResolver(func(resolver *net.Resolver) (net.Conn, error) {
		return (&net.Dialer{KeepAlive: -1, Resolver: resolver}).DialContext(ctx, "tcp", address)
	})
	if err != nil {
		return nil, err
	}
	meter.add(openAndClose * headerBytes)
	return socket.(*net.TCPConn), nil
}

type watchedConn struct {
	net.Conn
	meter  *Meter
	onRead func()
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.meter.count(n)
		c.meter.noteRead()
		c.onRead()
	}
	return n, err
}

func (c watchedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.meter.count(n)
	return n, err
}

// explain adds the likely fix to an error from connecting.
func explain(err error) error {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		err = fmt.Errorf("the broker's certificate is valid from %s to %s, and this machine's clock says %s: set the clock, or renew the certificate",
			invalid.Cert.NotBefore.Format(time.DateOnly), invalid.Cert.NotAfter.Format(time.DateOnly), time.Now().UTC().Format(time.DateOnly))
		return causedError{err, topics.OutageTLS}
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
	if errors.Is(err, errNoLogin) {
		return fmt.Errorf("%w: check the URL's scheme and port, and whether the broker takes this client's certificate", err)
	}
	return err
}
