package checks

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func try(t *testing.T, c Config) error {
	t.Helper()
	p, err := c.probe()
	if err != nil {
		t.Fatal(err)
	}
	return p(t.Context())
}

// listen opens a Unix socket on a path that is short enough for one.
func listen(t *testing.T) net.Listener {
	t.Helper()
	dir, err := os.MkdirTemp("", "check")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestCommand(t *testing.T) {
	t.Setenv("OUTVANE_PASSWORD", "secret")
	for _, c := range []struct {
		command []string
		want    string
	}{
		{[]string{"true"}, ""},
		{[]string{"sh", "-c", "echo no camera >&2; exit 3"}, "exit status 3: no camera"},
		{[]string{"sh", "-c", `echo "$0"; exit 1`, "$HOME; *"}, "exit status 1: $HOME; *"},
		{[]string{"sh", "-c", `test -z "$OUTVANE_PASSWORD"`}, ""},
		{[]string{"test -e x"}, "no shell runs the command"},
	} {
		wantError(t, strings.Join(c.command, " "), try(t, Config{Command: c.command}), c.want)
	}
	err := try(t, Config{Command: []string{"sh", "-c", "yes | head -c 1000000; exit 1"}})
	if err == nil || len(err.Error()) > maxOutputBytes+len("exit status 1: ") {
		t.Errorf("long output gave %v", err)
	}
}

func TestCommandLeavesNoChild(t *testing.T) {
	for name, ending := range map[string]string{"stopped": "wait", "finished": "exit 0"} {
		t.Run(name, func(t *testing.T) {
			// The child holds a FIFO open, so its end is the reader's end of file.
			fifo := filepath.Join(t.TempDir(), "fifo")
			if err := syscall.Mkfifo(fifo, 0o600); err != nil {
				t.Fatal(err)
			}
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			result := make(chan error)
			go func() {
				result <- commandProbe([]string{"sh", "-c", `exec 3>"$0"; sleep 3600 & echo >&3; ` + ending, fifo})(ctx)
			}()
			reader, err := os.Open(fifo)
			if err != nil {
				t.Fatal(err)
			}
			defer reader.Close()
			if _, err := reader.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			if name == "stopped" {
				stop()
			}
			if err := <-result; (err != nil) != (name == "stopped") {
				t.Errorf("got %v", err)
			}
			if _, err := io.ReadAll(reader); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestHTTP(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/sick", http.StatusFound)
		case "/sick":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/rude":
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	for path, want := range map[string]string{"/": "", "/moved": "", "/sick": "HTTP status 503"} {
		wantError(t, path, try(t, Config{HTTP: server.URL + path}), want)
	}
	if err := try(t, Config{HTTP: server.URL + "/rude?key=secret"}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a dropped connection gave %v", err)
	}
	wantError(t, "tcp", try(t, Config{Socket: server.Listener.Addr().String()}), "")
}

func TestSocket(t *testing.T) {
	listener := listen(t)
	c := Config{Socket: listener.Addr().String()}
	wantError(t, "open", try(t, c), "")
	listener.Close()
	wantError(t, "closed", try(t, c), "no such file")
}
