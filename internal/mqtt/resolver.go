package mqtt

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/outvane/outvane/internal/times"
)

// LookupHost returns the broker's addresses as [Dial] would find them.
func (e Endpoint) LookupHost(ctx context.Context) ([]string, error) {
	return withEachResolver(func(resolver *net.Resolver) ([]string, error) { return resolver.LookupHost(ctx, e.URL.Hostname()) })
}

// withEachResolver tries the default resolver and, if that times out, [slowResolver].
// The default goes first, since its short timeout soon gets past a lost query or a dead name server.
func withEachResolver[T any](try func(*net.Resolver) (T, error)) (T, error) {
	result, err := try(net.DefaultResolver)
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsTimeout {
		return try(slowResolver(new(net.Dialer).DialContext))
	}
	return result, err
}

// slowResolver waits [SilenceLimit] for each query. Go's own waits for resolv.conf's
// timeout, 5 s by default, and asks again from a new port, so it never receives a late answer.
func slowResolver(dial func(ctx context.Context, network, address string) (net.Conn, error)) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if udp, ok := conn.(*net.UDPConn); ok {
			return slowQuery{udp}, nil
		}
		return conn, err
	}}
}

type slowQuery struct{ *net.UDPConn }

func (q slowQuery) SetDeadline(t time.Time) error {
	return q.UDPConn.SetDeadline(times.Later(t, time.Now().Add(SilenceLimit)))
}
