package mqtt

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/gorilla/websocket"

	"github.com/outvane/outvane/topics"
)

// causedError attaches an outage's cause to an error from which [CauseOf] could not work it out.
type causedError struct {
	error
	cause topics.OutageCause
}

func (e causedError) Unwrap() error { return e.error }

// CauseOf returns the step that failed, for an error that [Session.Disconnected] is given.
func CauseOf(err error) topics.OutageCause {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	known, isKnown := errors.AsType[causedError](err)
	switch {
	// The resolver keeps only the text of its socket's error.
	case isLookup && strings.HasSuffix(lookup.Err, syscall.ENETUNREACH.Error()):
		return topics.OutageNoRoute
	case isLookup:
		return topics.OutageDNS
	case isKnown:
		return known.cause
	case is(syscall.ENETUNREACH, syscall.EHOSTUNREACH, syscall.ENETDOWN, syscall.EHOSTDOWN, syscall.EADDRNOTAVAIL):
		return topics.OutageNoRoute
	case is(syscall.ECONNREFUSED):
		return topics.OutagePortClosed
	case is(errNoAnswer, syscall.ETIMEDOUT):
		return topics.OutageNoAnswer
	case isTLS(err):
		return topics.OutageTLS
	case is(websocket.ErrBadHandshake):
		return topics.OutageLoginRefused
	case is(io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE):
		return topics.OutageClosed
	}
	if _, closed := errors.AsType[*websocket.CloseError](err); closed {
		return topics.OutageClosed
	}
	return topics.OutageUnknown
}

// isTLS covers the alerts of either side, and what this side finds wrong with the other's handshake.
func isTLS(err error) bool {
	op, isOp := errors.AsType[*net.OpError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return unverified || notTLS || isOp && (op.Op == "remote error" || op.Op == "local error")
}
