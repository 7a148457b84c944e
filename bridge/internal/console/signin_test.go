package console

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/bridge/internal/console/pages"
	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/internal/dev/sandbox"
)

type fixedSource struct {
	view.Source
	availability view.Availability
}

func (fixedSource) Status() view.Status { return view.Status{} }

func (s fixedSource) Availability(context.Context, view.AvailabilityFilter) (view.Availability, error) {
	return s.availability, nil
}

// visitor calls a server's handler as one browser would, on a clock of its own.
type visitor struct {
	t       *testing.T
	handler http.Handler
	now     time.Time
	cookie  *http.Cookie
}

func newVisitor(t *testing.T, tokenFile string, source fixedSource) *visitor {
	v, s := &visitor{t: t, now: time.Unix(noon, 0)}, New(Options{TokenFile: tokenFile}, zerolog.Nop())
	s.sessions.now = func() time.Time { return v.now }
	s.ServeViews(source, func(w http.ResponseWriter, _ *http.Request, status int, _, _ string) { w.WriteHeader(status) })
	pages.Register(s.ServeMux, source)
	v.handler = s.guard(s.ServeMux)
	return v
}

func (v *visitor) expect(status int, method, target, form string, headers ...string) *httptest.ResponseRecorder {
	v.t.Helper()
	r, w := httptest.NewRequestWithContext(v.t.Context(), method, "http://localhost"+target, strings.NewReader(form)), httptest.NewRecorder()
	for _, header := range append(headers, "Content-Type: application/x-www-form-urlencoded") {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	if v.cookie != nil {
		r.AddCookie(v.cookie)
	}
	if v.handler.ServeHTTP(w, r); w.Code != status {
		v.t.Fatalf("%s %s: got %d, want %d: %s", method, target, w.Code, status, w.Body)
	}
	if cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie")); err == nil {
		v.cookie = cookie
	}
	return w
}

func TestASessionEnds(t *testing.T) {
	for how, end := range map[string]func(v *visitor, tokenFile string){
		"in time":          func(v *visitor, _ string) { v.now = v.now.Add(sessionLifetime) },
		"with the token":   func(_ *visitor, file string) { check(t, os.WriteFile(file, []byte("renewed-for-the-console"), 0o600)) },
		"if it is altered": func(v *visitor, _ string) { v.cookie.Value = strings.Replace(v.cookie.Value, ".1", ".2", 1) },
		"at a sign-out, also for a copy of its cookie": func(v *visitor, _ string) {
			kept := v.cookie
			if v.expect(303, "POST", signOutPath, ""); v.cookie.MaxAge >= 0 {
				t.Errorf("the cookie stays: %v", v.cookie)
			}
			v.cookie = kept
		},
	} {
		t.Run(how, func(t *testing.T) {
			file := sandbox.WriteFile(t, "token", "sesame-for-the-console\n")
			v := newVisitor(t, file, fixedSource{})
			v.expect(401, "POST", signInPath, "token=sesam")
			v.expect(200, "GET", signInPath+"?token=sesame-for-the-console", "")
			v.expect(403, "POST", signInPath, "token=sesame-for-the-console", "Sec-Fetch-Site: cross-site")
			v.expect(401, "GET", "/v1/status", "")
			v.expect(303, "POST", signInPath, "token=+sesame-for-the-console+")
			if c := v.cookie; !c.HttpOnly || c.Secure || c.SameSite != http.SameSiteLaxMode || strings.Contains(c.String(), "sesame-for-the-console") {
				t.Errorf("the cookie is %v", c)
			}
			v.expect(200, "GET", "/v1/status", "")
			end(v, file)
			v.expect(401, "GET", "/v1/status", "")
		})
	}
}

func TestSigningInLeadsBackToThisConsoleAlone(t *testing.T) {
	v := newVisitor(t, sandbox.WriteFile(t, "token", "sesame-for-the-console"), fixedSource{})
	if got := v.expect(303, "GET", "/devices/a?range=1h", "", "Accept: text/html").Header().Get("Location"); got != "/signin?next=%2Fdevices%2Fa%3Frange%3D1h" {
		t.Errorf("a page leads to %s", got)
	}
	for next, want := range map[string]string{
		"/devices/a?range=1h": "/devices/a?range=1h", "": "/", "//example.com": "/", "https://example.com": "/",
		`/\example.com`: "/", "/\t/example.com": "/", `/a/../\example.com`: "/", "/a/..//example.com": "/example.com", "/signin": "/",
	} {
		form := url.Values{"token": {"sesame-for-the-console"}, "next": {next}}.Encode()
		if got := v.expect(303, "POST", signInPath, form, "X-Forwarded-Proto: https").Header().Get("Location"); got != want || !v.cookie.Secure {
			t.Errorf("%q leads to %q, with the cookie %v", next, got, v.cookie)
		}
	}
}

func TestATicketWorksOnceAndForAMinute(t *testing.T) {
	v := newVisitor(t, sandbox.WriteFile(t, "token", "sesame-for-the-console"), fixedSource{})
	address := func() string {
		var answer struct{ Ticket string }
		check(t, json.Unmarshal(v.expect(200, "POST", "/v1/tickets", "", "Authorization: Bearer sesame-for-the-console").Body.Bytes(), &answer))
		return signInPath + "?ticket=" + answer.Ticket
	}
	used, late := address(), address()
	v.expect(303, "GET", used, "")
	v.expect(200, "GET", "/v1/status", "")
	v.expect(401, "POST", "/v1/tickets", "")
	v.cookie = nil
	v.expect(401, "GET", used, "")
	v.now = v.now.Add(ticketLifetime)
	v.expect(401, "GET", late, "")
}

func TestTheCSVKeepsTextAsTextAndIsNeverEmpty(t *testing.T) {
	rows := []view.AvailabilityRow{{Name: "=1+1", Devices: 2, UnknownSeconds: 60}}
	got := newVisitor(t, "", fixedSource{availability: view.Availability{Rows: rows}}).expect(200, "GET", "/availability.csv?by=site", "").Body.String()
	if !strings.HasPrefix(got, "site,devices,availability,") || !strings.Contains(got, "\n'=1+1,2,,0,0,60,") {
		t.Errorf("got %s", got)
	}
	v := newVisitor(t, "", fixedSource{availability: view.Availability{Missing: "No history."}})
	v.expect(503, "GET", "/availability.csv", "")
	v.expect(400, "GET", "/availability.csv?range=soon", "")
}

func TestOnlySigningInAndOutNeedsNoToken(t *testing.T) {
	v := newVisitor(t, sandbox.WriteFile(t, "token", "sesame-for-the-console"), fixedSource{})
	v.expect(200, "GET", pages.AssetsPath+"console.css", "")
	v.expect(200, "HEAD", signInPath, "")
	v.expect(303, "POST", signOutPath, "")
	// The page for an unknown address has the bridge's status.
	for _, path := range []string{signOutPath, "/nowhere", "/assets", "/assets/", "/assets/../joining", "/assets/%2e%2e/joining"} {
		v.expect(401, "GET", path, "")
	}
}

func TestWhatJSONCannotHoldIsAnErrorAndNoEmptyAnswer(t *testing.T) {
	source := fixedSource{availability: view.Availability{Total: view.AvailabilityRow{UpSeconds: math.Inf(1)}}}
	newVisitor(t, "", source).expect(503, "GET", "/v1/availability", "")
}
