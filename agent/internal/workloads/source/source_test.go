package source

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/outvane/outvane/agent/internal/grpc"
	"github.com/outvane/outvane/hw/systembus"
	"github.com/outvane/outvane/topics"
)

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"*", "edge/pod/web", true},
		{"web", "edge/pod/web", true},
		{"edge/*/*", "edge/pod/web", true},
		{"edge/*/*", "other/pod/web", false},
		{"web", "web2", false},
		{`mnt-a\x2db*`, `mnt-a\x2db.mount`, true},
		{"[!a]", "b", true},
	} {
		if got := (Patterns{c.pattern}).Match(c.name); got != c.want {
			t.Errorf("%s on %s: %v", c.pattern, c.name, got)
		}
	}
	got := UnitPatterns(Patterns{"nginx", "app-*", "php8.2-fpm", "data.mount", "backup.*"})
	if want := (Patterns{"nginx.service", "app-*.service", "php8.2-fpm.service", "data.mount", "backup.*"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAServicesOOMKillCountsInEitherOrder(t *testing.T) {
	var s services
	s.watch(Patterns{"app.service"})
	announce := func(name, result string, exitedAt uint64, restarts uint32) {
		s.changed(unitPath(name), serviceInterface, systembus.Properties{
			"Result": result, "ExecMainExitTimestamp": exitedAt, "ExecMainCode": int32(2), "ExecMainStatus": int32(9), "NRestarts": restarts,
		})
	}
	announce("other.service", "signal", 1, 9)
	announce("app.service", OOMKill, 1, 0)
	announce("app.service", OOMKill, 1, 1)
	announce("app.service", "success", 0, 1)
	announce("app.service", "signal", 2, 1)
	announce("app.service", OOMKill, 2, 2)
	announce("app.service", "success", 0, 0) // started by hand
	want := []Workload{{Name: "app.service", State: topics.StateStopped, Restarts: new(int64(2)), Exits: []Exit{
		{Time: time.UnixMicro(1), Code: 137, Cause: OOMKill}, {Time: time.UnixMicro(2), Code: 137, Cause: OOMKill},
	}}}
	if got := s.addTo(nil); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if len(s.byName) > 0 {
		t.Errorf("it still holds %v", s.byName)
	}
}

func TestDockersContainerThatRunsAgainAfterAnOOMKill(t *testing.T) {
	replies := map[string]string{
		"/version":         `{"Version": "27.1.1"}`,
		"/containers/json": `[{"Id": "a", "Names": ["/web/link", "/db"]}, {"Id": "gone", "Names": ["/db2"]}, {"Id": "c", "Names": ["/other"]}]`,
		"/containers/a/json": `{"Name": "/db", "RestartCount": 2, "Config": {"Image": "postgres:17"},
			"State": {"Status": "running", "ExitCode": 0, "OOMKilled": false, "FinishedAt": "2026-05-01T12:00:00Z"}}`,
		"/containers/a/stats": `{"cpu_stats": {"cpu_usage": {"total_usage": 5000}}, "memory_stats": {"usage": 900, "stats": {"inactive_file": 200}}}`,
		"/events": `{"Action": "die", "Actor": {"Attributes": {"exitCode": "1"}}}
			{"Action": "oom"} {"Action": "die", "Actor": {"Attributes": {"exitCode": "137"}}} {"Action": "start"}`,
	}
	dir, err := os.MkdirTemp("", "docker") // a test's own folder has too long a name for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if replies[r.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, replies[r.URL.Path])
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	want := []Workload{{
		Name: "db", Image: "postgres:17", State: topics.StateRunning, Restarts: new(int64(2)), CPUTime: new(5 * time.Microsecond), MemoryBytes: new(int64(700)),
		Exits: []Exit{{Time: time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC), Code: 137, Cause: OOMKill}},
	}, {Name: "link", State: topics.StateMissing}}
	runtime := Runtime{Socket: listener.Addr().String()}
	for range 2 {
		if got, err := runtime.List(t.Context(), Patterns{"db*", "link"}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

// nested encodes a number at a path of fields.
func nested(value uint64, path ...protowire.Number) []byte {
	if len(path) == 1 {
		return protowire.AppendVarint(protowire.AppendTag(nil, path[0], protowire.VarintType), value)
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, path[0], protowire.BytesType), nested(value, path[1:]...))
}

func TestContainerdsMetricsOfBothVersions(t *testing.T) {
	for version, fields := range map[string]string{
		"v1": fmt.Sprintf("%s%s%s", nested(5000, 3, 1, 1), nested(1, 9, 3), grpc.AppendText(nil, 4, string(append(nested(900, 33, 2), nested(200, 30)...)))),
		"v2": fmt.Sprintf("%s%s%s", nested(5, 2, 1), nested(1, 8, 5), grpc.AppendText(nil, 4, string(append(nested(900, 32), nested(200, 13)...)))),
	} {
		wrapped, err := grpc.Parse(grpc.AppendText(grpc.AppendText(nil, 1, "io.containerd.cgroups."+version+".Metrics"), 2, fields))
		if got := parseMetrics(message{wrapped}); err != nil || !reflect.DeepEqual(got, cgroupUsage{5000, 1, new(int64(700))}) {
			t.Errorf("%s: got %+v, %v", version, got, err)
		}
	}
}

func FuzzUnitPath(f *testing.F) {
	f.Add(`7\x2dup@a_b%20.service`)
	f.Fuzz(func(t *testing.T, name string) {
		if got := unitName(unitPath(name)); got != name {
			t.Errorf("got %q", got)
		}
	})
}
