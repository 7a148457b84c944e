package localapi

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outvane/outvane/topics"
)

// shortPath is for a socket, whose path t.TempDir can make too long.
func shortPath(t *testing.T) string {
	dir, err := os.MkdirTemp("", "api")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "agent.sock")
}

func start(ctx context.Context, t *testing.T, d Device, socket, tcp, token string) (s *Server, ended <-chan struct{}) {
	t.Helper()
	s, err := Listen(socket, tcp, token)
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := s.Serve(ctx, Handler(d, Options{})); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-done })
	return s, done
}

// fetch returns the status of a GET, with at most one header, given as "Name: value".
func fetch(t *testing.T, network, address, path, header string) int {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, "http://localhost"+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	if name, value, ok := strings.Cut(header, ": "); name == "Host" {
		request.Host = value
	} else if ok {
		request.Header.Set(name, value)
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial(network, address)
	}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	return response.StatusCode
}

func TestSocketReplacesAStaleOne(t *testing.T) {
	path := shortPath(t)
	killed, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	killed.SetUnlinkOnClose(false)
	killed.Close()

	start(t.Context(), t, newDevice(), path, "", "a token is for TCP")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	if _, err := Listen(path, "127.0.0.1:0", ""); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("a second agent got %v", err)
	}
	if code := fetch(t, "unix", path, "/v1/status", "Host: agent"); code != 200 {
		t.Errorf("status %d", code)
	}
}

func TestListenExplains(t *testing.T) {
	file := shortPath(t)
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ socket, tcp, token, want string }{
		{socket: file, want: "not a socket"},
		{socket: file + strings.Repeat("x", 108), want: "choose a shorter"},
		{tcp: "9100", want: "use host:port"},
		{tcp: ":0", want: "set --api-token-file"},
		{tcp: "0.0.0.0:0", token: " \n", want: "set --api-token-file"},
	} {
		if _, err := Listen(c.socket, c.tcp, c.token); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestTCPGuard(t *testing.T) {
	for token, headers := range map[string]map[string]int{
		"": {
			"": 200, "Host: 127.0.0.1:9100": 200, "Host: [::1]:9100": 200, "Sec-Fetch-Site: none": 200,
			"Host: page.example": 403, "Host: localhost.page.example:9100": 403,
			"Origin: https://page.example": 403, "Origin: null": 403, "Sec-Fetch-Site: cross-site": 403,
		},
		"s3cret\r\n": {
			"Authorization: Bearer s3cret": 200, "Authorization: bearer s3cret": 200,
			"": 401, "Authorization: Bearer s3cre": 401, "Authorization: Basic s3cret": 401,
		},
	} {
		s, _ := start(t.Context(), t, newDevice(), "", "127.0.0.1:0", token)
		for header, want := range headers {
			if got := fetch(t, "tcp", s.tcp.Addr().String(), "/v1/status", header); got != want {
				t.Errorf("token %q, header %q: got %d, want %d", token, header, got, want)
			}
		}
	}
}

// stoppingDevice stops the agent as soon as a request reaches it.
type stoppingDevice struct {
	*memoryDevice
	stop func()
}

func (d stoppingDevice) Assignments() ([]topics.Assignment, <-chan struct{}) {
	d.stop()
	return nil, nil
}

func TestStopEndsAWait(t *testing.T) {
	path := shortPath(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, ended := start(ctx, t, stoppingDevice{newDevice(), stop}, path, "", "")
	if code := fetch(t, "unix", path, "/v1/assignments/job/a/b?wait=1h", ""); code != 503 {
		t.Errorf("status %d", code)
	}
	<-ended
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the socket is left: %v", err)
	}
}
