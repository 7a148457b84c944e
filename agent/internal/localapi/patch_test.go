package localapi

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/internal/simulate/memdisk"
	"github.com/outvane/outvane/store"
)

// realDevice is a real uplink on a hand clock, with no link.
type realDevice struct {
	*uplink.Uplink
	t       *testing.T
	disk    *memdisk.Disk
	elapsed time.Duration
}

func newRealDevice(t *testing.T) *realDevice {
	d := &realDevice{t: t, disk: memdisk.New()}
	s, err := store.New(d.disk, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	d.Uplink = uplink.New(s, uplink.Options{Interval: time.Second, Clock: d, Rand: rand.New(rand.NewPCG(1, 2)), Wake: func() {}, WantSample: func() {}})
	return d
}

func (d *realDevice) Now() time.Time                       { return time.Unix(2e9, 0).Add(d.elapsed) }
func (d *realDevice) Monotonic() time.Duration             { return d.elapsed }
func (d *realDevice) Announce(string, int64, string) error { return nil }
func (d *realDevice) Retract(string) error                 { return nil }

func (d *realDevice) call(method, kind, body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	Handler(d, Options{}).ServeHTTP(reply, httptest.NewRequest(method, "/v1/reports/"+kind+"/shop/web", strings.NewReader(body)))
	return reply
}

func (d *realDevice) send(method, kind, body string) {
	d.t.Helper()
	expect(d.t, d.call(method, kind, body), http.StatusOK, `{"object":`)
}

func (d *realDevice) has(kind, want string) {
	d.t.Helper()
	expect(d.t, d.call("GET", kind, ""), http.StatusOK, want+"\n")
}

func TestAReportReadsBackAsItWasPut(t *testing.T) {
	d := newRealDevice(t)
	expect(t, d.call("GET", "edgeservice", ""), http.StatusNotFound, "source: has no report")
	d.send("PUT", "edgeservice", `{"counters": {"n": 1000}}`)
	const report = `{"status":{"phase":"Ready"},"metrics":{"fps":29.5},"counters":{"n":3},"ttlSeconds":30}`
	d.send("PUT", "edgeservice", report)
	d.has("edgeservice", report)
	d.elapsed += 31 * time.Second
	d.has("edgeservice", strings.TrimSuffix(report, "}")+`,"expired":true}`)
	d.send("DELETE", "edgeservice", "")
	expect(t, d.call("GET", "edgeservice", ""), http.StatusNotFound, "source: has no report")
}

func TestAPatchMergesByName(t *testing.T) {
	const (
		available   = `{"type":"Available","status":"False","reason":"Starting"}`
		progressing = `{"type":"Progressing","status":"True"}`
		recovered   = `{"type":"Available","status":"True"}`
	)
	for name, c := range map[string]struct{ kind, put, patch, want string }{
		"metrics":  {"edgeservice", `{"metrics":{"a":1,"b":2,"c":3}}`, `{"metrics":{"b":null,"c":4,"d":5}}`, `{"metrics":{"a":1,"c":4,"d":5}}`},
		"counters": {"edgeservice", `{"counters":{"a":1,"b":2}}`, `{"counters":{"b":3}}`, `{"counters":{"a":1,"b":3}}`},
		"a status": {"edgeservice", `{"status":{"phase":"Failed","message":"no camera"},"ttlSeconds":9}`, `{"status":{"phase":"Ready","message":null}}`,
			`{"status":{"phase":"Ready"},"ttlSeconds":9}`},
		"whole fields": {"edgeservice", `{"status":{"phase":"Ready"},"metrics":{"a":1},"ttlSeconds":9}`, `{"status":null,"metrics":null,"ttlSeconds":null}`, `{}`},
		"conditions": {"deployment", `{"status":{"replicas":2,"conditions":[` + available + `,` + progressing + `]}}`, `{"status":{"conditions":[` + recovered + `]}}`,
			`{"status":{"conditions":[` + recovered + `,` + progressing + `],"replicas":2}}`},
		"indicators": {"serviceprofiledescriptor", `{"indicators":{"businessIndicator":[{"name":"a","current":1}]}}`, `{"indicators":{"businessIndicator":[{"name":"b","current":2}]}}`,
			`{"indicators":{"businessIndicator":[{"name":"a","current":1},{"name":"b","current":2}]}}`},
		"numbers beside a status": {"edgeservice", `{"status":{"phase":"Ready"},"observedGeneration":3}`, `{"metrics":{"a":1}}`,
			`{"status":{"phase":"Ready"},"metrics":{"a":1},"observedGeneration":3}`},
		"a status for the fetched generation": {"edgeservice", `{"status":{"phase":"Ready"},"observedGeneration":3}`, `{"status":{"phase":"Ready"}}`, `{"status":{"phase":"Ready"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			d := newRealDevice(t)
			d.send("PUT", c.kind, c.put)
			d.send("PATCH", c.kind, c.patch)
			d.has(c.kind, c.want)
		})
	}
}

func TestABadPatchChangesNothing(t *testing.T) {
	d := newRealDevice(t)
	const report = `{"status":{"phase":"Ready"},"counters":{"n":1}}`
	d.send("PUT", "edgeservice", report)
	for body, want := range map[string]string{
		`{"metrics":{"a":1},"status":{"phase":null}}`: "status.phase:",
		`{"counters":{"n":null}}`:                     "counters.n: must be a finite number",
		`{"counters":null}`:                           "counters: cannot be removed",
		`{"counters":{"n":-1}}`:                       `counters: "n" is negative`,
		`{"metrics":[1]}`:                             "metrics: must be a JSON object",
		`{"metric":null}`:                             "metric: is unknown",
		`{"observedGeneration":-1}`:                   "observedGeneration: must not be negative",
		`{"status":{"conditions":[{"status":"x"}]}}`:  "status.conditions[0].type: must be",
		`{"apiVersion":"v1","kind":"Service"}`:        "body: is a whole object",
		`[{"op":"remove","path":"/status"}]`:          "body: must be a JSON object",
	} {
		expect(t, d.call("PATCH", "edgeservice", body), http.StatusBadRequest, want)
	}
	d.has("edgeservice", report)
}

func TestAPatchRevivesNothing(t *testing.T) {
	d := newRealDevice(t)
	d.send("PATCH", "edgeservice", `{"status":{"phase":"Ready"},"metrics":{"dead":1}}`)
	for range 9 {
		d.elapsed += time.Minute
		d.send("PATCH", "edgeservice", `{"metrics":{"alive":2}}`)
	}
	d.has("edgeservice", `{"status":{"phase":"Ready"},"metrics":{"alive":2,"dead":1}}`)
	d.elapsed += time.Minute
	d.send("PATCH", "edgeservice", `{"counters":{"n":1}}`)
	d.has("edgeservice", `{"status":{"phase":"Ready"},"metrics":{"alive":2},"counters":{"n":1}}`)
	d.elapsed += uplink.ReportLifetime
	d.send("PATCH", "edgeservice", `{"metrics":{"new":3}}`)
	d.has("edgeservice", `{"metrics":{"new":3},"counters":{"n":1}}`)
}

func TestScriptsPatchSideBySideAndWriteNothing(t *testing.T) {
	d := newRealDevice(t)
	d.send("PUT", "edgeservice", `{"status":{"phase":"Ready","message":"m"}}`)
	writes := d.disk.Writes()
	var scripts sync.WaitGroup
	for _, name := range []string{"a", "b", "c"} {
		scripts.Go(func() {
			for n := range 50 {
				d.send("PATCH", "edgeservice", fmt.Sprintf(`{"status":{"phase":"Ready"},"metrics":{%q:%d}}`, name, n))
			}
		})
	}
	scripts.Wait()
	d.has("edgeservice", `{"status":{"phase":"Ready","message":"m"},"metrics":{"a":49,"b":49,"c":49}}`)
	if n := d.disk.Writes() - writes; n != 0 {
		t.Errorf("new numbers took %d writes", n)
	}
}
