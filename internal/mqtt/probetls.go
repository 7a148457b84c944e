package mqtt

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"strings"
)

// ProbeTLS makes the TLS handshake, and reports whether the broker takes the client
// certificate. It does not log in, so it evicts nobody who has the same name.
func (e Endpoint) ProbeTLS(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxConnectSilence)
	defer cancel()
	socket, err := (&tls.Dialer{Config: e.TLS}).DialContext(ctx, "tcp", e.URL.Host)
	if err != nil {
		return explain(err)
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	// In TLS 1.3 a refusal comes after the handshake. Hanging up draws out either that, or a hang-up in return.
	_ = socket.(*tls.Conn).CloseWrite() // it fails if the refusal is already here
	_, err = socket.Read(make([]byte, 1))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return cmp.Or(ctx.Err(), err)
}

// Revoked reports whether an error from [Endpoint.ProbeTLS] says that the certificate is revoked.
func Revoked(err error) bool {
	// crypto/tls does not export the type of an alert that it has received.
	return err != nil && strings.HasSuffix(err.Error(), "tls: revoked certificate")
}
