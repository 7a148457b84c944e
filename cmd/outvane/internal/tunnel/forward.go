package tunnel

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// Handler proxies requests to the console. It adds no credential and keeps the Host header, so the bridge's own checks
// still apply to other users of this machine. Each new connection goes to the pod that is the leader at that time.
func (b *Bridge) Handler() http.Handler {
	target := &url.URL{Scheme: "http", Host: "localhost:" + consolePort}
	if b.tls {
		target.Scheme = "https"
	}
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.SetXForwarded()
			r.Out.Host = r.In.Host
		},
		Transport: &http.Transport{
			DialContext: b.dial, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 6,
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // the API server vouches for the pod, whose certificate is for another name
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "The bridge cannot be reached through the API server: "+err.Error(), http.StatusBadGateway)
		},
	}
}

func (b *Bridge) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	_, pod, err := b.leader(ctx)
	if err != nil {
		return nil, err
	}
	connection, err := b.upgrade(b.core("pods", pod).SubResource("portforward").URL())
	if err != nil {
		return nil, fmt.Errorf("forwarding a port of the pod %s: %w", pod, err)
	}
	var data httpstream.Stream
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} { // the kubelet waits for both
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, consolePort)
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		if data, err = connection.CreateStream(header); err != nil {
			connection.Close()
			return nil, fmt.Errorf("forwarding a port of the pod %s: %w", pod, err)
		}
		if kind == corev1.StreamTypeError {
			go func(failures io.Reader) { _, _ = io.Copy(io.Discard, failures) }(data)
		}
	}
	near, far := net.Pipe()
	go func() {
		defer connection.Close()
		_, _ = io.Copy(data, far)
	}()
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, data)
	}()
	return near, nil
}

// upgrade tries WebSocket and then SPDY, as kubectl does.
func (b *Bridge) upgrade(target *url.URL) (httpstream.Connection, error) {
	transport, upgrader, err := spdy.RoundTripperFor(b.config)
	if err != nil {
		return nil, err
	}
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(target, b.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target)
	connection, _, err := portforward.NewFallbackDialerForStreaming(overWebSocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return connection, err
}
