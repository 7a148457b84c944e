package mqtt

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
)

// ProbeTLS makes the TLS handshake, and reports whether the broker takes the client
// certificate. It does not log in, so it evicts nobody who has the same name.
func (e Endpoint) ProbeTLS(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*firstHandshakeTimeout)
	defer cancel()
	plain, err := e.DialTCP(ctx)
	if err != nil {
		return err
	}
	defer plain.Close()
	defer context.AfterFunc(ctx, func() { plain.Close() })()
	socket, err := startTLS(ctx, plain, e)
	if err != nil {
		return cmp.Or(ctx.Err(), explain(err))
	}
	// In TLS 1.3 a refusal comes after the handshake. Closing our side makes the broker either send it, or close its own side.
	_ = socket.CloseWrite() // it fails if the refusal is already here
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
