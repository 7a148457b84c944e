package source

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

// serveContainer answers as Docker does, with one container, until it is closed.
func serveContainer(t *testing.T, socket, name string) *http.Server {
	t.Helper()
	mux := http.NewServeMux()
	for path, reply := range map[string]string{
		"/version": `{"Version": "27.1.1"}`, "/containers/json": `[{"Id": "a", "Names": ["/` + name + `"]}]`, "/containers/a/json": `{"Name": "/` + name + `"}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
	}
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return server
}

func TestTheUsualRuntimeIsFoundAndKept(t *testing.T) {
	root, err := os.MkdirTemp("", "root") // a test's own folder has too long a name for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(root)
	t.Setenv("HOST_ROOT", root)
	var runtime DefaultRuntime
	want := func(name string, failure error) {
		t.Helper()
		got, err := runtime.List(t.Context(), Patterns{"*"})
		if !errors.Is(err, failure) || err == nil && (len(got) != 1 || got[0].Name != name) {
			t.Fatalf("got %+v, %v; want %q, %v", got, err, name, failure)
		}
	}
	want("", errNoRuntime)
	serveContainer(t, root+"/run/containerd/containerd.sock", "by-id")
	want("by-id", nil)
	docker := serveContainer(t, root+"/run/docker.sock", "web")
	want("web", nil)
	docker.Close()
	want("", fs.ErrNotExist)
}
