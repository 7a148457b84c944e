package mqtt

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/gorilla/websocket"
)

func dialWebsocket(ctx context.Context, e Endpoint, open func(address string) (net.Conn, error)) (net.Conn, error) {
	dialer := websocket.Dialer{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: e.TLS, Subprotocols: []string{"mqtt"},
		NetDial: func(_, address string) (net.Conn, error) { return open(address) },
	}
	conn, _, err := dialer.DialContext(ctx, e.URL.String(), nil) //nolint:bodyclose // the dialer has read it into memory
	if err != nil {
		return nil, err
	}
	return &websocketStream{Conn: conn.NetConn(), frames: conn}, nil
}

// websocketStream reads and writes a WebSocket's messages as one stream of bytes.
type websocketStream struct {
	net.Conn
	frames  *websocket.Conn
	message io.Reader
}

func (s *websocketStream) Write(p []byte) (int, error) {
	if err := s.frames.WriteMessage(websocket.BinaryMessage, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *websocketStream) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if s.message == nil {
			if _, s.message, err = s.frames.NextReader(); err != nil {
				return 0, err
			}
		}
		if n, err = s.message.Read(p); errors.Is(err, io.EOF) {
			s.message, err = nil, nil
		}
	}
	return n, err
}
