package remotewrite

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/history"
)

func recent(device string, n int) []history.Record {
	return backlog(device, n, time.Now().Add(-24*time.Hour))
}

// refusing answers with the status when bad says so of the unpacked request.
func refusing(t *testing.T, status int, bad func(request []byte) bool) *rig {
	return newRig(t, Config{URL: serve(t, receiver(func(w http.ResponseWriter, _ *http.Request, request []byte) {
		if bad(request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		}
	}))})
}

func holds(text string) func([]byte) bool {
	return func(request []byte) bool { return bytes.Contains(request, []byte(text)) }
}

func TestARefusalOfEverythingKeepsEverything(t *testing.T) {
	for _, status := range []int{301, 302, 307, 400, 401, 403, 404, 405, 408, 409, 413, 415, 429, 500, 502, 503} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			r := refusing(t, status, holds(""))
			results := r.store("KKKK", append(recent("a", 2), recent("b", 2)...)...)
			r.atMost(2)
			if !strings.Contains(results[3].Reason, fmt.Sprint(status)) {
				t.Errorf("the reason is %q", results[3].Reason)
			}
		})
	}
}

func TestOneRecordIsSingledOut(t *testing.T) {
	for _, status := range []int{400, 409, 413, 422, 500} {
		records := append(recent("a", 64), recent("b", 1)...)
		records[5].Sample.Conditions = []string{"Poison"}
		r := refusing(t, status, holds("Poison"))
		r.store("SSSSSD"+strings.Repeat("S", 59), records...)
		r.atMost(18)
	}
}

func TestTooLargeIsSplit(t *testing.T) {
	r := refusing(t, 413, func(request []byte) bool { return len(request) > 20_000 })
	r.store(strings.Repeat("S", 500), recent("pi", 500)...)
}

func TestABadDeviceCostsBoundedWork(t *testing.T) {
	r := refusing(t, 400, holds("bad"))
	r.store(strings.Repeat("D", 3000)+"SS", append(recent("bad", 3000), recent("good", 2)...)...)
	r.atMost(maxRefusalsInARow + 10)
}

func TestALoginPageIsNoReceiver(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Please sign in</html>") })
	newRig(t, Config{URL: url}).store("K", recent("pi", 1)...)
}

func TestCancellingKeepsTheRecords(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := newRig(t, Config{URL: serve(t, func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		cancel()
		<-req.Context().Done()
	})})
	if got := fates(r.Store(ctx, recent("pi", 2))); got != "KK" || r.logged.Len() > 0 {
		t.Errorf("got the fates %s, and the log %q", got, &r.logged)
	}
}

func TestCredentialsRotate(t *testing.T) {
	requests := make(chan *http.Request, 1)
	url := serve(t, receiver(func(_ http.ResponseWriter, req *http.Request, request []byte) {
		if len(request) > 0 {
			requests <- req
		}
	}))
	file := sandbox.WriteFile(t, "secret", "unused")
	headers := map[string]string{"x-scope-orgid": "edge", "Host": "metrics.example"}
	bearer := newRig(t, Config{URL: url, BearerTokenFile: file, Headers: headers})
	basic := newRig(t, Config{URL: url, Username: "ann", PasswordFile: file})

	for saved, secret := range map[string]string{"one\n": "one", "\ufefftwo\r\n": "two"} {
		if err := os.WriteFile(file, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		bearer.store("S", recent("pi", 1)...)
		req := <-requests
		if req.Header.Get("Authorization") != "Bearer "+secret || req.Header.Get("X-Scope-OrgID") != "edge" ||
			req.Host != "metrics.example" || req.Header.Get("X-Prometheus-Remote-Write-Version") != "0.1.0" {
			t.Errorf("got the host %s and the headers %v", req.Host, req.Header)
		}
		basic.store("S", recent("pi", 1)...)
		if user, password, _ := (<-requests).BasicAuth(); user != "ann" || password != secret {
			t.Errorf("logged in as %q with %q", user, password)
		}
	}

	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	bearer.store("K", recent("pi", 1)...)
	bearer.atMost(0)
}

func TestSecretsStayOutOfLogsAndReasons(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		user, password, _ := req.BasicAuth()
		http.Error(w, fmt.Sprintln("no entry for", user, password, req.URL, req.Header["Authorization"], req.Header["X-Key"]), http.StatusUnauthorized)
	}))
	defer echo.Close()
	file := sandbox.WriteFile(t, "secret", "hunter2")
	for _, want := range []string{"no entry", "cannot reach"} {
		for _, config := range []Config{
			{URL: echo.URL, BearerTokenFile: file},
			{URL: echo.URL, Username: "ann", PasswordFile: file},
			{URL: strings.Replace(echo.URL, "//", "//ann:hunter2@", 1)},
			{URL: echo.URL + "?key=hunter2"},
			{URL: echo.URL + "?key=hunter%32"},
			{URL: echo.URL, Headers: map[string]string{"X-Key": "hunter2"}},
		} {
			r := newRig(t, config)
			if want == "cannot reach" {
				r.client.Timeout = time.Nanosecond
			}
			said := r.store("K", recent("pi", 1)...)[0].Reason + r.logged.String()
			if strings.Contains(said, "hunter") || strings.Contains(said, "YW5uO") || !strings.Contains(said, want) {
				t.Errorf("%+v: %s", config, said)
			}
		}
	}
}

func TestMutualTLS(t *testing.T) {
	pki := sandbox.NewPKI(t)
	server := httptest.NewUnstartedServer(receiver(func(http.ResponseWriter, *http.Request, []byte) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = pki.TLSConfig(pki.Server)
	server.TLS.ClientCAs, server.TLS.ClientAuth = server.TLS.RootCAs, tls.RequireAndVerifyClientCert
	server.StartTLS()
	defer server.Close()

	newRig(t, Config{URL: server.URL, TLS: pki.TLSConfig(pki.Client("bridge"))}).store("S", recent("pi", 1)...)
	newRig(t, Config{URL: server.URL, TLS: pki.TLSConfig()}).store("K", recent("pi", 1)...)
	distrustful := newRig(t, Config{URL: server.URL})
	distrustful.store("K", recent("pi", 1)...)
	if !strings.Contains(distrustful.logged.String(), "certificate") {
		t.Errorf("the log does not name the cause: %s", &distrustful.logged)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(204, "")
	f.Add(500, "too old sample\n")
	f.Add(400, "out of order sample\n")
	f.Add(429, "too old \x1b[2J")
	f.Fuzz(func(t *testing.T, status int, body string) {
		v := interpret(status, "text/plain", body).result()
		if (v.Outcome == history.Stored) != (200 <= status && status < 300) {
			t.Errorf("%d gave %+v", status, v)
		}
		if v.Outcome == history.Rejected && (status/100 != 4 || !strings.Contains(strings.ToLower(body), "duplicate")) {
			t.Errorf("%d rejected a record", status)
		}
		if strings.ContainsFunc(v.Reason, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("the reason is %q", v.Reason)
		}
	})
}

func BenchmarkEncodeABacklog(b *testing.B) {
	records := recent("pi", 1000)
	d := delivery{fleet: "f", post: func([]byte) answer { return answer{outcome: accepted} }, suspects: &suspects{}}
	for b.Loop() {
		d.run(records, time.Now())
	}
}
