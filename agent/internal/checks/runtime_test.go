package checks

import (
	"encoding/binary"
	"io"
	"log"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

func mockRuntime(t *testing.T, http2 bool, handler http.HandlerFunc) (socket string) {
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetHTTP1(!http2)
	server.Protocols.SetUnencryptedHTTP2(http2)
	listener := listen(t)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

func docker(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.Path != "/version" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, body)
	}
}

func versionResponse(name, version string) []byte {
	var m []byte
	for i, text := range []string{"0.1.0", name, version, "v1"} {
		m = protowire.AppendString(protowire.AppendTag(m, protowire.Number(i+1), protowire.BytesType), text)
	}
	// Fields that a later CRI might add.
	m = protowire.AppendVarint(protowire.AppendTag(m, 20, protowire.VarintType), 300)
	m = protowire.AppendFixed32(protowire.AppendTag(m, 21, protowire.Fixed32Type), 1)
	m = protowire.AppendFixed64(protowire.AppendTag(m, 22, protowire.Fixed64Type), 1)
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(m))), m...)
}

func cri(reply []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		if reply == nil || r.URL.Path != "/runtime.v1.RuntimeService/Version" ||
			r.Header.Get("Content-Type") != "application/grpc" || string(request) != "\x00\x00\x00\x00\x00" {
			w.Header().Set("Grpc-Status", "12")
			w.Header().Set("Grpc-Message", "unknown%20service")
			return
		}
		_, _ = w.Write(reply)
		w.(http.Flusher).Flush()
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	}
}

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

var failedPlugin = field(1, field(7, field(2, []byte("no snapshotter"))))

func containerdWithoutCRI(plugins []byte) http.HandlerFunc {
	replies := map[string][]byte{
		"/containerd.services.version.v1.Version/Version":             field(1, []byte("v1.6.20")),
		"/containerd.services.introspection.v1.Introspection/Plugins": plugins,
	}
	return func(w http.ResponseWriter, r *http.Request) {
		reply, served := replies[r.URL.Path]
		if !served {
			cri(nil)(w, r)
			return
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(reply))), reply...))
	}
}

func TestRuntime(t *testing.T) {
	for name, c := range map[string]struct{ socket, version, failure string }{
		"containerd":  {"unix://" + mockRuntime(t, true, cri(versionResponse("containerd", "v1.7.2"))), "containerd://1.7.2", ""},
		"CRI-O":       {mockRuntime(t, true, cri(versionResponse("cri-o", "1.30.1"))), "cri-o://1.30.1", ""},
		"Docker":      {mockRuntime(t, false, docker(`{"Version":"27.1.1","Components":[{"Name":"Engine"}]}`)), "docker://27.1.1", ""},
		"Podman":      {mockRuntime(t, false, docker(`{"Version":"5.2.0","Components":[{"Name":"Podman Engine"}]}`)), "podman://5.2.0", ""},
		"CRI is off":  {mockRuntime(t, true, containerdWithoutCRI(nil)), "containerd://1.6.20", ""},
		"CRI failed":  {mockRuntime(t, true, containerdWithoutCRI(failedPlugin)), "", "CRI plugin has failed to load"},
		"no runtime":  {mockRuntime(t, true, cri(nil)), "", "the runtime refused"},
		"no version":  {mockRuntime(t, false, docker(`{}`)), "", "is not a runtime's name and version"},
		"cut short":   {mockRuntime(t, false, docker(`{"Version":`)), "", "not JSON"},
		"not running": {filepath.Join(filepath.Dir(listen(t).Addr().String()), "gone"), "", "no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			changed := make(chan struct{}, 2)
			r := New(nil, c.socket, func() { changed <- struct{}{} })
			r.checks[0].Timeout, r.checks[0].Period = time.Hour, time.Hour
			start(t, r)
			for r.Results()[0].Pending {
				<-changed
			}
			result := r.Results()[0]
			wantError(t, "result", result.Err, c.failure)
			if r.RuntimeVersion() != c.version || !result.GatesReady {
				t.Errorf("got %q and %+v", r.RuntimeVersion(), result)
			}
		})
	}
}
