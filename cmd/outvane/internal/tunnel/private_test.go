package tunnel

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"testing"
)

func TestAPrivateForwardServesOnlyTheFirstBrowser(t *testing.T) {
	handler, entry := Private(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "console at ", r.URL.Path) }), "/devices/pi")
	server := httptest.NewServer(handler)
	defer server.Close()
	newBrowser := func() *http.Client {
		jar, _ := cookiejar.New(nil)
		return &http.Client{Jar: jar}
	}
	owner, other := newBrowser(), newBrowser()
	for i, step := range []struct {
		who          *http.Client
		method, path string
		reaches      string
	}{
		{other, http.MethodGet, "/", ""},
		{other, http.MethodGet, "/enter/guess", ""},
		{other, http.MethodPost, "/v1/tickets", "/v1/tickets"},
		{owner, http.MethodGet, entry, "/devices/pi"},
		{owner, http.MethodGet, "/v1/status", "/v1/status"},
		{owner, http.MethodGet, entry, "/devices/pi"},
		{other, http.MethodGet, entry, ""},
		{other, http.MethodPost, "/v1/backup", ""},
	} {
		request, err := http.NewRequestWithContext(t.Context(), step.method, server.URL+step.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := step.who.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if refused := response.StatusCode == http.StatusForbidden; refused != (step.reaches == "") || !refused && string(body) != "console at "+step.reaches {
			t.Errorf("step %d, %s: %s: %s", i, step.path, response.Status, body)
		}
	}
}
