// Package console is the bridge's HTTP server for people and their tools. It has the pages,
// Prometheus's query API under /api/v1/, and Outvane's own JSON under /v1/.
package console

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/config"
)

// Options configure a [Server]. The files are read again for each request or connection, so they can be renewed.
type Options struct {
	Listen            string
	TokenFile         string
	CertFile, KeyFile string
}

// Validate returns an error that names the setting at fault.
func (o Options) Validate() error {
	host, _, _ := net.SplitHostPort(o.Listen)
	switch {
	case o == Options{}:
		return nil
	case o.Listen == "":
		return errors.New("console-listen: is not set, but settings for the console are: give an address such as 127.0.0.1:9465, or leave them out")
	case o.TokenFile == "" && !isLoopback(host):
		return errors.New("console-listen: other machines could read all history: use 127.0.0.1, or add --console-token-file")
	case (o.CertFile == "") != (o.KeyFile == ""):
		return errors.New("console-cert-file: TLS needs both it and --console-key-file")
	}
	if _, err := readToken(o.TokenFile); o.TokenFile != "" && err != nil {
		return fmt.Errorf("console-token-file: %w", err)
	}
	if _, err := o.certificate(nil); o.CertFile != "" && err != nil {
		return fmt.Errorf("console-cert-file: %w", err)
	}
	return nil
}

func (o Options) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	cert, certErr := config.ReadText(o.CertFile)
	key, keyErr := config.ReadText(o.KeyFile)
	if certErr != nil {
		return nil, certErr
	} else if keyErr != nil {
		return nil, keyErr
	}
	if err := config.CheckKey(key); err != nil {
		return nil, fmt.Errorf("its key %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	return &pair, err
}

// Server serves every route that is added to it, behind the same checks.
type Server struct {
	*http.ServeMux
	o        Options
	log      zerolog.Logger
	sessions *sessions
}

// New returns a server with no routes.
func New(o Options, log zerolog.Logger) *Server {
	return &Server{ServeMux: http.NewServeMux(), o: o, sessions: newSessions(time.Now), log: log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})}
}

// Start listens, and serves until stop.
func (s *Server) Start() (addr net.Addr, stop func(), err error) {
	listener, err := net.Listen("tcp", s.o.Listen)
	if err != nil {
		return nil, nil, err
	}
	server := &http.Server{
		Handler: s.guard(s.ServeMux), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: log.New(debugLog{s.log}, "", 0), // net/http logs a line for each port scan
	}
	if s.o.CertFile != "" {
		listener = tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.o.certificate})
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error().Err(err).Msg("the console has stopped")
		}
	}()
	return listener.Addr(), func() { server.Close(); <-done }, nil
}

type debugLog struct{ log zerolog.Logger }

func (d debugLog) Write(line []byte) (int, error) {
	d.log.Debug().Bytes("line", line).Msg("console")
	return len(line), nil
}
