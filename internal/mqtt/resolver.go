package mqtt

import (
	"context"
	"net"
	"time"
)

// slowResolver waits [SilenceLimit] for each query. Go's own waits for resolv.conf's
// timeout, 5 s by default, and asks again from a new port, so it never hears a later answer.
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
	return q.UDPConn.SetDeadline(later(t, time.Now().Add(SilenceLimit)))
}
