package checks

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestOnlyAKindOfErrorIsPublished(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			w.Header().Set("Location", "http://[hunter2")
			w.WriteHeader(http.StatusFound)
		case "/garbled":
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "hunter2\r\n\r\n")
			conn.Close()
		default:
			http.Error(w, "hunter2", http.StatusForbidden)
		}
	}))
	defer server.Close()
	const unsaid = "it failed, and the agent's log says why"
	for name, c := range map[string]struct {
		Config
		runtime, want string
	}{
		"output":           {Config: Config{Command: []string{"sh", "-c", "echo hunter2; exit 3"}}, want: "exit status 3"},
		"opted in":         {Config: Config{Command: []string{"sh", "-c", "echo lens; exit 3"}, PublishOutput: true}, want: "exit status 3: lens"},
		"signal":           {Config: Config{Command: []string{"sh", "-c", "echo hunter2; kill $$"}}, want: "signal: terminated"},
		"a line":           {Config: Config{Command: []string{"mysql -phunter2"}}, want: "no shell runs the command"},
		"a line with /":    {Config: Config{Command: []string{"/bin/mysql -phunter2"}}, want: "no such file or directory"},
		"status":           {Config: Config{HTTP: server.URL + "/?key=hunter2"}, want: "HTTP status 403"},
		"a bad redirect":   {Config: Config{HTTP: server.URL + "/moved"}, want: unsaid},
		"not HTTP":         {Config: Config{HTTP: server.URL + "/garbled"}, want: unsaid},
		"a runtime's body": {runtime: mockRuntime(t, false, docker(`{"Version":"hunter2 "}`)), want: "not a runtime's name"},
	} {
		t.Run(name, func(t *testing.T) {
			changed := make(chan struct{}, 2)
			r := New([]Config{c.Config}, c.runtime, func() { changed <- struct{}{} })
			r.checks[0].Timeout = time.Hour
			start(t, r)
			for r.Results()[0].Pending {
				<-changed
			}
			err := r.Results()[0].Err
			if wantError(t, name, err, c.want); err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the message is %q", err)
			}
		})
	}
}
