package localapi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
)

const (
	readTimeout  = 30 * time.Second
	writeTimeout = time.Minute
	idleTimeout  = 2 * time.Minute
	stopTimeout  = 2 * time.Second

	maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1
)

// Server is the API's open listeners.
type Server struct {
	socket, tcp net.Listener // either may be nil
	token       string
}

// Listen opens the Unix socket and the TCP address; an empty one is left out. A
// token is demanded of every TCP client, and must be set unless tcp is loopback.
func Listen(socket, tcp, token string) (*Server, error) {
	s := &Server{token: strings.TrimSpace(token)}
	var err error
	if tcp != "" {
		if s.tcp, err = listenTCP(tcp, s.token != ""); err != nil {
			return nil, fmt.Errorf("local API on %q: %w", tcp, err)
		}
	}
	if socket != "" {
		if s.socket, err = listenUnix(socket); err != nil {
			if s.tcp != nil {
				s.tcp.Close()
			}
			return nil, fmt.Errorf("local API on %q: %w", socket, err)
		}
	}
	return s, nil
}

// CheckAddress says why [Listen] would refuse a TCP address, without opening it.
func CheckAddress(tcp string, hasToken bool) (err error) {
	if tcp != "" {
		_, err = resolveTCP(tcp, hasToken)
	}
	return err
}

func listenTCP(address string, hasToken bool) (net.Listener, error) {
	resolved, err := resolveTCP(address, hasToken)
	if err != nil {
		return nil, err
	}
	return net.Listen("tcp", resolved.String())
}

func resolveTCP(address string, hasToken bool) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: use host:port, as in 127.0.0.1:9100", err)
	}
	if !resolved.IP.IsLoopback() && !hasToken {
		return nil, errors.New("other machines could reach this address: set --api-token-file, or use 127.0.0.1")
	}
	return resolved, nil
}

func listenUnix(path string) (net.Listener, error) {
	if strings.HasPrefix(path, "@") { // Go would open an abstract socket, which has no permissions
		path = "./" + path
	}
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("the path has %d bytes and a Unix socket's can have %d: choose a shorter socket path or data directory", len(path), maxSocketPath)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	if err := removeStale(path); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o660); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// removeStale removes the socket of an agent that was killed, and nothing else.
func removeStale(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return errors.New("something that is not a socket is in the way: move it, or choose another path")
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	if err == nil {
		conn.Close()
		return errors.New("another process is listening there: stop it, or choose another path")
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return err
	}
	return os.Remove(path)
}

// Serve answers until ctx ends, which is no error, and then lets requests finish
// and removes the socket. It logs to the logger in ctx.
func (s *Server) Serve(ctx context.Context, handler http.Handler) error {
	group, ctx := errgroup.WithContext(ctx)
	if s.socket != nil {
		serve(ctx, group, s.socket, handler)
	}
	if s.tcp != nil {
		serve(ctx, group, s.tcp, guard(s.token, handler))
	}
	<-ctx.Done()
	return group.Wait()
}

func serve(ctx context.Context, group *errgroup.Group, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler:        handler,
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: 16 << 10,
		ErrorLog:       log.New(zerolog.Ctx(ctx), "local API: ", 0),
	}
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("local API: %w", err)
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		if server.Shutdown(deadline) != nil {
			server.Close()
		}
		return nil
	})
}
