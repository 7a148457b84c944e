package localapi

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

func TestReportAndWithdraw(t *testing.T) {
	const clean = `{"status":{"phase":"Ready","message":"a<b"},"metrics":{"fps":29.5},"counters":{"frames":7},"observedGeneration":3,"ttlSeconds":60}`
	d := newDevice("edgeservice.outvane.dev/shop/till")
	asSaved := "\uFEFF " + strings.ReplaceAll(clean, ",", " ,\r\n\t") + " \r\n"
	asSaved = strings.Replace(asSaved, `"observedGeneration":3`, `"observedGeneration":3.0`, 1)
	expect(t, d.call("PUT /v1/reports/edgeservice/shop/till", asSaved), 200,
		`{"object":"edgeservice.outvane.dev/shop/till","source":"default","assigned":true}`)
	expect(t, d.call("PUT /v1/reports/widget.example.com/_/w?source=cam.1", `{"status":null,"metrics":null}`), 200,
		`{"object":"widget.example.com/_/w","source":"cam.1","assigned":false,"note":"the kind widget.example.com has no built-in rule`)
	d.wantReports(t, "edgeservice.outvane.dev/shop/till/default "+clean, "widget.example.com/_/w/cam.1 {}")
	if status := d.call("GET /v1/status", ""); !strings.Contains(status.Body.String(), `"widget.example.com/_/w"`) {
		t.Errorf("status lacks the report: %s", status.Body)
	}
	expect(t, d.call("DELETE /v1/reports/widget/_/w?source=cam.1", ""), 200, "{")
	expect(t, d.call("DELETE /v1/reports/edgeservice/shop/till?source=other", ""), 200, "{")
	d.wantReports(t, "edgeservice.outvane.dev/shop/till/default "+clean)
}

func nested(depth int) string {
	return `{"status":` + strings.Repeat(`{"a":`, depth-1) + "1" + strings.Repeat("}", depth)
}

func sized(size int) string {
	return `{"status":{"a":"` + strings.Repeat("x", size-len(`{"status":{"a":""}}`)) + `"}}`
}

var badReports = map[string]string{
	``:                                       "body: is empty",
	`[]`:                                     "body: must be a JSON object",
	`null`:                                   "body: must be a JSON object",
	`{"status":{}} {}`:                       "body: is not JSON at byte 15",
	`{status:{}}`:                            "body: is not JSON at byte 2",
	"\xff\xfe{\x00}\x00":                     "body: is not UTF-8",
	`{"metric":{}}`:                          "metric: is unknown",
	`{"a\u001b":1}`:                          `"a\x1b": is unknown`,
	`{"uid":"x"}`:                            "uid: is unknown",
	`{"Status":{}}`:                          "Status: has the wrong letter case: write status",
	`{"phase":"Ready"}`:                      "phase: belongs inside status",
	`{"status":{},"st\u0061tus":{}}`:         "status: comes twice",
	`{"status":{"c":[{}, {"t":1,"t":2}]}}`:   "status.c[1].t: comes twice",
	`{"status":"Ready"}`:                     "status: must be a JSON object",
	`{"metrics":[1]}`:                        "metrics: must be a JSON object",
	`{"metrics":{"fps":"30"}}`:               "metrics.fps: must be a finite number",
	`{"metrics":{"fps":null}}`:               "metrics.fps: must be a finite number",
	`{"metrics":{"":1}}`:                     "metrics: the name",
	`{"counters":{"n":1e999}}`:               "counters.n: must be a finite number",
	`{"counters":{"n":1,"n":2}}`:             "counters.n: comes twice",
	`{"counters":{"n":-1}}`:                  `counters: "n" is negative`,
	`{"counters":{"a\nb":1}}`:                "counters: found the name",
	`{"status":{"succeeded":"many"}}`:        "status.succeeded: found string",
	`{"indicators":{"business":[]}}`:         "indicators.business: is unknown",
	`{"observedGeneration":1.5}`:             "observedGeneration: must be a whole number",
	`{"observedGeneration":-1}`:              "observedGeneration:",
	`{"ttlSeconds":"1m"}`:                    "ttlSeconds: must be a number",
	`{"ttlSeconds":-1}`:                      "ttlSeconds:",
	`{"apiVersion":"v1","kind":"List"}`:      "kind: the body is a List",
	`{"apiVersion":"v1","kind":"Pod"}`:       `kind: the body is a "pod"`,
	`{"apiVersion":"batch/v1","kind":"Job"}`: "status: the object has none",
	nested(topics.MaxReportDepth + 1):        "status: nests the report deeper than the limit of 32",
}

func TestBadReports(t *testing.T) {
	d := newDevice()
	for body, want := range badReports {
		expect(t, d.call("PUT /v1/reports/job/default/j", body), 400, want)
	}
	for status, want := range map[string]string{
		`{"phase":"ready"}`:             `status.phase: "ready" is not Pending, Ready or Failed`,
		`{"message":"hello"}`:           "status.phase:",
		`{"Phase":"Ready"}`:             "status.Phase: has the wrong letter case",
		`{"phase":"Ready","fps":1}`:     "status.fps: is unknown",
		`{"phase":"Ready","message":1}`: "status.message: must be text",
	} {
		expect(t, d.call("PUT /v1/reports/edgeservice/default/s", `{"status":`+status+`}`), 400, want)
	}
	d.wantReports(t)
}

func TestBadRequests(t *testing.T) {
	d := newDevice()
	for _, c := range []struct {
		line string
		code int
		want string
	}{
		{"PUT /v1/reports/job/Default/j", 400, "namespace:"},
		{"PUT /v1/reports/job/default/a%2Fb", 400, "name:"},
		{"PUT /v1/reports/job/default/j?source=", 400, "source:"},
		{"PUT /v1/reports/job/default/j?source=a/b", 400, "source:"},
		{"PUT /v1/reports/job/default/j?sorce=a", 400, `query: "sorce"`},
		{"PUT /v1/reports/job/default/j?source=a&source=b", 400, "query:"},
		{"PUT /v1/reports/job//j", 404, "path:"},
		{"PUT /v1/reports/job/j", 404, "path:"},
		{"POST /v1/reports/job/default/j", 405, "method: use DELETE or GET or PATCH or PUT"},
		{"GET /v1/assignments?wait=2h", 400, "wait:"},
		{"GET /v1/assignments?source=a/b", 400, "source:"},
		{"GET /v1/assignments?sorce=a", 400, `query: "sorce"`},
		{"GET /v1/assignments?wait=", 400, "wait:"},
	} {
		expect(t, d.call(c.line, "{}"), c.code, c.want)
	}
	d.wantReports(t)
}

func TestLimits(t *testing.T) {
	const put = "PUT /v1/reports/job/default/j"
	d := newDevice()
	expect(t, d.call(put, nested(topics.MaxReportDepth)), 200, "{")
	expect(t, d.call(put, sized(topics.MaxReportBytes)+"\r\n"), 200, "{")
	expect(t, d.call(put, sized(topics.MaxReportBytes+1)), 413, "body: is larger than a report's limit of 65536")
	expect(t, d.call(put, sized(2<<20)), 413, "body: is larger")
	for failure, code := range map[error]int{uplink.ErrTooMany: 409, uplink.ErrTooLarge: 413, uplink.ErrNotDurable: 507, errors.New("other"): 500} {
		d.failure = fmt.Errorf("wrapped: %w", failure)
		expect(t, d.call(put, "{}"), code, d.failure.Error())
	}
}

func TestWholeObject(t *testing.T) {
	d := newDevice()
	manifest := `{"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": {"name": "local", "uid": "theirs", "generation": 9}, "spec": ` + sized(200<<10) + `,
		"status": {"observedGeneration": 9, "replicas": 2, "other": 9007199254740993, "readyReplicas": 2}}`
	expect(t, d.call("PUT /v1/reports/deployment/default/web", manifest), 200, "{")
	d.wantReports(t, `deployment.apps/default/web/default {"status":{"other":9007199254740993,"readyReplicas":2,"replicas":2}}`)

	for _, status := range []string{`{}`, `{"observedGeneration": 8}`} {
		expect(t, d.call("PUT /v1/reports/deployment/default/web", `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"generation": 9}, "status": `+status+`}`), 200, "{")
		d.wantReports(t, fmt.Sprintf(`deployment.apps/default/web/default {"status":{},"observedGeneration":%d}`, uplink.NoGeneration))
	}
}

func TestACustomRuleChecksItsFields(t *testing.T) {
	d := newDevice("camera.example.com/a/gate")
	d.assignments[0].Inputs = []topics.RuleInput{{From: "status.recording", Type: kinds.TypeBoolean}}
	expect(t, d.call("PUT /v1/reports/camera/a/gate", `{"status":{"recording":"yes"}}`), 400, "status.recording: found string")
	expect(t, d.call("PUT /v1/reports/camera/a/other", `{"status":{"recording":true}}`), 200, `{"object":"camera.example.com/a/other","source":"default","assigned":false}`)
	expect(t, d.call("GET /v1/assignments/lamp.example.com/a/gate", ""), 404, "object: is not assigned to this device; the kind lamp.example.com has no built-in rule")
}

func TestBareKinds(t *testing.T) {
	d := newDevice("job.volcano.sh/a/v", "service.serving.knative.dev/a/k", "widget.example.com/a/w", "pod/a/p", "pod.example.com/a/q")
	for path, want := range map[string]string{
		"Deployment/a/x": "deployment.apps/a/x",
		"widget/a/x":     "widget.example.com/a/x",
		"job/a/v":        "job.volcano.sh/a/v",
		"service/a/k":    "service/a/k",
		"pod/a/q":        "pod/a/q",
	} {
		expect(t, d.call("PUT /v1/reports/"+path, "{}"), 200, `{"object":"`+want+`"`)
	}
	expect(t, d.call("PUT /v1/reports/job/a/x", "{}"), 409, `kind: "job" is ambiguous: use job.batch or job.volcano.sh`)
	expect(t, d.call("PUT /v1/reports/gadget/a/x", "{}"), 400, `kind: the group of "gadget" is not known`)
}

func TestResources(t *testing.T) {
	const path = " /v1/resources/example.com/camera"
	d := newDevice()
	expect(t, d.call("PUT"+path, `{"quantity":3.0}`), 200, `{"name":"example.com/camera","quantity":3}`)
	expect(t, d.call("PUT"+path, `{"quantity":2,"health":"one is dusty"}`), 200, `{"name":"example.com/camera","quantity":2`)
	for body, want := range map[string]string{
		`{}`: "quantity:", `{"quantity":-1}`: "quantity:", `{"quantity":"2"}`: "quantity:", `{"quantity":1e30}`: "quantity:",
		`{"quantity":2.5}`: "quantity:", `{"quantity":9007199254740993.0}`: "quantity:",
		`{"count":1}`: "count: is unknown", `2`: "body:", `{"quantity":1,"health":"` + strings.Repeat("x", 1025) + `"}`: "health:",
	} {
		expect(t, d.call("PUT"+path, body), 400, want)
	}
	expect(t, d.call("PUT /v1/resources/cpu", `{"quantity":1}`), 400, "name:")
	if got := fmt.Sprint(d.resources); got != "map[example.com/camera:2 one is dusty]" {
		t.Errorf("resources are %s", got)
	}
	expect(t, d.call("DELETE /v1/resources/example.com%2Fcamera", ""), 200, "{")
	if len(d.resources) != 0 {
		t.Errorf("resources are %v", d.resources)
	}
}

// Every body is either refused as the client's fault, or stored as a report that the bridge accepts.
func FuzzBodies(f *testing.F) {
	for body := range badReports {
		f.Add(body)
	}
	f.Add(`{"status":{"phase":"Ready"},"metrics":{"a":1},"ttlSeconds":0}`)
	f.Add(`{"apiVersion":"batch/v1","kind":"Job","status":{"succeeded":1}}`)
	f.Add(`{"quantity":1,"health":"ok"}`)
	f.Add(stockMessage)
	f.Fuzz(func(t *testing.T, body string) {
		d := newDevice()
		for _, line := range []string{"PUT /v1/reports/job/a/b", "PUT /v1/reports/edgeservice/a/b", "PUT /v1/resources/a.b/c", workerRoute} {
			if code := d.call(line, body).Code; code != 200 && code != 400 && code != 413 {
				t.Errorf("%s: status %d", line, code)
			}
		}
		for key, report := range d.reports {
			report.ObservedGeneration = max(report.ObservedGeneration, 0)
			wire, err := marshal(report.ReportBody)
			if err := errors.Join(err, report.Validate()); err != nil || input.JSONDepth(wire) > topics.MaxReportDepth {
				t.Errorf("%s: stored %s: %v", key, wire, err)
			}
		}
	})
}
