package query

import (
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/availability"
)

func open(t *testing.T, c Config, warn func(string)) *Client {
	t.Helper()
	client, err := c.Open(false, warn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAQueryOverTLSWithATokenAndATenant(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := fmt.Sprintln(r.URL.Path, r.Header.Get("Authorization"), r.Header.Get("X-Scope-OrgID"), r.FormValue("query"), r.FormValue("time"))
		if got != "/prometheus/api/v1/query Bearer secret edge a{b=\"&\"} 1.500\n" {
			t.Errorf("got %s", got)
		}
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		fmt.Fprint(w, `{"status":"success","warnings":["partial\u001b"],"data":{"result":[{"metric":{"a":"b"},"values":[[1.001,"2"],[ 2 , "NaN" ]]},{"value":[3,"+Inf"]}]}}`)
	}))
	defer server.Close()
	ca := sandbox.WriteFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	for _, path := range []string{"/prometheus", "/prometheus/", "/prometheus/api/v1", "/prometheus/api/v1/write "} {
		var warnings []string
		c := open(t, Config{
			URL: server.URL + path, TokenFile: sandbox.WriteFile(t, "token", "\ufeffsecret\r\n"), Headers: map[string]string{"x-scope-orgid": "edge"}, TLS: config.TLS{CAFile: ca},
		}, func(w string) { warnings = append(warnings, w) })
		for range 2 {
			found, err := c.Query(t.Context(), `a{b="&"}`, time.UnixMilli(1500))
			if err != nil || fmt.Sprint(found) != fmt.Sprintf("[{map[a:b] [{1001 2} {2000 NaN}]} {map[] [{3000 %v}]}]", math.Inf(1)) {
				t.Errorf("%s: got %v and %v", path, found, err)
			}
		}
		if len(warnings) != 1 || strings.Contains(warnings[0], "\x1b") {
			t.Errorf("the warnings are %q", warnings)
		}
	}
}

func TestFailuresNameTheirCure(t *testing.T) {
	for want, answer := range map[string]struct {
		status int
		body   string
	}{
		"--query-token-file": {401, ""}, "the final URL": {302, ""}, "no query API": {200, "<html>"}, "before a store's /api/v1": {404, "not found"},
		"takes no queries now": {502, ""}, "ask the store": {501, `{"status":"error","error":"ask the store"}`},
		"over a limit": {422, `{"status":"error","errorType":"execution","error":"too many samples"}`},
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(answer.status)
			fmt.Fprint(w, answer.body)
		})
		_, err := open(t, Config{URL: url + "?key=secret"}, nil).Query(t.Context(), "a", time.Now())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") || errors.Is(err, availability.ErrOverLimit) != (answer.status == 422) {
			t.Errorf("HTTP %d gave %v, want %q", answer.status, err, want)
		}
	}
}

// Open makes no request, so these hosts are never reached.
func TestSettingsAreCheckedFirst(t *testing.T) {
	for want, c := range map[string]Config{
		"is not set":           {},
		"not an http or https": {URL: "localhost:9465"},
		"--insecure-plaintext": {URL: "http://bridge.invalid", TokenFile: "token"},
		"go unencrypted":       {URL: "http://ann:secret@bridge.invalid"},
		"is not encrypted":     {URL: "http://localhost", TLS: config.TLS{CAFile: "ca.pem"}},
		"--query-token-file":   {URL: "https://bridge.invalid", TokenFile: t.TempDir() + "/absent"},
	} {
		if _, err := c.Open(false, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v gave %v, want %q", c, err, want)
		}
	}
}

func TestEventsHaveMessagesOnlyFromABridge(t *testing.T) {
	for want, list := range map[string]string{
		"1:Rebooted::;2:Rebooted::;":            "404 page not found",
		"1:Rebooted::;2:Rebooted:Watchdog:bit;": `{"events":[{"time":"1970-01-01T00:00:02Z","event":"Rebooted","message":"bit","reboot":{"cause":"Watchdog"}}],"more":true}`,
	} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v1/events" && r.FormValue("device") == "pi" {
				fmt.Fprint(w, list)
			} else {
				fmt.Fprint(w, `{"status":"success","data":{"result":[{"metric":{"event":"Rebooted"},"values":[[1,"1"],[2,"2"]]}]}}`)
			}
		})
		events, err := open(t, Config{URL: url}, nil).Events(t.Context(), "f", "pi", availability.Period{Start: time.Unix(0, 0), End: time.Unix(9, 0)})
		got := ""
		for _, e := range events {
			got += fmt.Sprintf("%d:%s:%s:%s;", e.Time.Unix(), e.Type, e.Reason, e.Message)
		}
		if got != want || err != nil {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}
