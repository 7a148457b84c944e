package sandbox

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/websocket"
)

// startGateway relays WebSocket connections, on any path, to a TCP target, and
// returns its own address. With a pki it serves TLS.
func startGateway(t T, target string, pki *PKI) string {
	t.Helper()
	listener, err := net.Listen("tcp", FreeAddr(t))
	must(t, err)
	if pki != nil {
		listener = tls.NewListener(listener, pki.TLSConfig(pki.Server))
	}
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	server := &http.Server{
		ErrorLog: log.New(io.Discard, "", 0), // failed handshakes are the client's to report
		Handler:  websocket.Server{Handler: func(client *websocket.Conn) { relay(ctx, client, target) }},
	}
	wg.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() {
		cancel()
		server.Close()
		wg.Wait()
	})
	return listener.Addr().String()
}

func relay(ctx context.Context, client *websocket.Conn, target string) {
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	client.PayloadType = websocket.BinaryFrame
	hangUp := func() {
		server.Close()
		_ = client.SetDeadline(time.Now()) // Close would wait behind a blocked write
	}
	defer context.AfterFunc(ctx, hangUp)()
	var wg sync.WaitGroup
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		wg.Go(func() {
			_, _ = io.Copy(ends[0], ends[1])
			hangUp()
		})
	}
	wg.Wait()
}
