package grpc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// A stream can be silent for years, so pings find a server that hangs. grpc-go's
// servers hang up on a client that pings more often than every five minutes.
const (
	pingAfter   = 5*time.Minute + 10*time.Second
	pingTimeout = 20 * time.Second
)

// Call calls a method, such as /runtime.v1.RuntimeService/Version, that has one reply. Metadata are pairs of a key and a value.
func Call(ctx context.Context, socket, method string, request []byte, metadata ...string) (reply []byte, err error) {
	replied := false
	err = Stream(ctx, socket, method, request, func(message []byte) error {
		if replied {
			return ErrMalformed
		}
		reply, replied = message, true
		return nil
	}, metadata...)
	if err == nil && !replied {
		return nil, ErrMalformed
	}
	return reply, err
}

// Stream calls a method, and passes on each reply until the server ends the call, ctx ends or the callback fails.
func Stream(ctx context.Context, socket, method string, request []byte, each func(reply []byte) error, metadata ...string) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost"+method, bytes.NewReader(frame(request)))
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", contentType)
	r.Header.Set("TE", "trailers")
	for pair := range slices.Chunk(metadata, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	transport := &http.Transport{
		Protocols: plainHTTP2(), DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
		HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%w: HTTP status %d", ErrMalformed, response.StatusCode)
	}
	for {
		reply, err := readFrame(response.Body)
		if errors.Is(err, io.EOF) {
			return statusOf(response)
		} else if err != nil {
			return err
		}
		if err := each(reply); err != nil {
			return err
		}
	}
}

// statusOf also looks in the header, which is where a call with no reply has its status.
func statusOf(response *http.Response) error {
	get := func(key string) string { return cmp.Or(response.Trailer.Get(key), response.Header.Get(key)) }
	code, err := strconv.Atoi(get("Grpc-Status"))
	if err != nil {
		return ErrMalformed
	} else if code == 0 {
		return nil
	}
	message, _ := url.PathUnescape(get("Grpc-Message"))
	return &Status{code, message}
}
