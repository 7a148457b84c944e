package checks

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"syscall"

	"github.com/outvane/outvane/agent/internal/workloads/source"
)

// safeError is an error that we wrote, with no text from a setting, a program or a server.
type safeError string

func (s safeError) Error() string { return string(s) }

func safeErrorf(format string, args ...any) error { return safeError(fmt.Sprintf(format, args...)) }

// redactedError says only what kind of error it wraps. An error's own text may quote
// output, a command line, a URL or a reply, and any of those may hold a password.
type redactedError struct{ error }

func (w redactedError) Unwrap() error { return w.error }

func (w redactedError) Error() string {
	if s, ok := errors.AsType[safeError](w.error); ok {
		return s.Error()
	}
	if problem, ok := errors.AsType[source.Problem](w.error); ok {
		return problem.Error()
	}
	if exit, ok := errors.AsType[*exec.ExitError](w.error); ok {
		return exit.Error()
	}
	if errno, ok := errors.AsType[syscall.Errno](w.error); ok {
		return errno.Error()
	}
	if _, ok := errors.AsType[*net.DNSError](w.error); ok {
		return "the host's name cannot be resolved"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](w.error); ok {
		return "the server's certificate cannot be verified"
	}
	switch {
	case errors.Is(w.error, exec.ErrNotFound):
		return exec.ErrNotFound.Error()
	case errors.Is(w.error, io.EOF):
		return "the connection was closed with no answer"
	}
	return "it failed, and the agent's log says why"
}
