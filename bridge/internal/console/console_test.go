package console

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/bridge/internal/history/builtin"
	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

const noon = 1773144000

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T) *builtin.Store {
	store, err := builtin.Open(builtin.Options{Dir: t.TempDir(), Fleet: "f", Now: func() time.Time { return time.Unix(noon, 0) }})
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	sandbox.Eventually(t, "the store is open", store.Err)
	point := func(device string, secondsAgo int64, value float64) series.Point {
		labels := []series.Label{{Name: "a.b", Value: "x\n\"y"}, {Name: "device", Value: device}}
		return series.Point{Metric: &series.Metric{Name: "m"}, Labels: labels, Value: value, Time: time.Unix(noon-secondsAgo, 0)}
	}
	check(t, store.Write(t.Context(), []series.Point{point("a", 10, 1), point("a", 0, 2.5), point("b", 0, math.NaN())}))
	event := &topics.Event{Stamp: topics.Stamp{RunID: "r", Seq: 1, Time: time.Unix(noon-3600, 0)}, Type: topics.Rebooted, Message: "after a power cut"}
	if got := store.Store(t.Context(), []history.Record{{Device: "c", Event: event}}); got[0].Outcome != history.Stored {
		t.Fatal(got)
	}
	return store
}

func start(t *testing.T, o Options, h History) string {
	o.Listen = "127.0.0.1:0"
	check(t, o.Validate())
	s := New(o, zerolog.Nop())
	s.ServeHistory(h)
	addr, stop, err := s.Start()
	check(t, err)
	t.Cleanup(stop)
	return addr.String()
}

// ask returns the status and the body, as one text.
func ask(t *testing.T, client *http.Client, method, target, form string, headers ...string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, target, strings.NewReader(form))
	check(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := client.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	if !json.Valid(body) {
		t.Errorf("%s answers no JSON: %s", target, body)
	}
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))
}

func TestTheAPIAnswersAsPrometheusDoes(t *testing.T) {
	base := "http://" + start(t, Options{}, History{Store: openStore(t)})
	const ok, a, b = `200 {"status":"success","data":`, `{"__name__":"m","a.b":"x\n\"y","device":"a"}`, `{"__name__":"m","a.b":"x\n\"y","device":"b"}`
	const cut, bad = `200 {"status":"success","warnings":["results truncated due to limit"],"data":`, `400 {"error":"invalid parameter \"`
	for request, want := range map[string]string{
		`query?time=1773144000&query=m{device="b"}`:                          ok + `{"resultType":"vector","result":[{"metric":` + b + `,"value":[1773144000,"NaN"]}]}}`,
		`query?time=2026-03-10T13:00:00+01:00&query=m{device="a"}[1m]`:       ok + `{"resultType":"matrix","result":[{"metric":` + a + `,"values":[[1773143990,"1"],[1773144000,"2.5"]]}]}}`,
		`query?time=4.5&query=1+1`:                                           ok + `{"resultType":"scalar","result":[4.5,"2"]}}`,
		`query?time=1773144400&query=m`:                                      ok + `{"resultType":"vector","result":[]}}`,
		`query?time=1773144400&query=count(m)&lookback_delta=10m`:            ok + `{"resultType":"vector","result":[{"metric":{},"value":[1773144400,"2"]}]}}`,
		`query?time=1773144000&query=m&limit=1`:                              cut + `{"resultType":"vector","result":[{"metric":` + a,
		`query?time=1773144000&query=max_over_time(count(m)[5m:])`:           ok + `{"resultType":"vector","result":[{"metric":{},"value":[1773144000,"2"]}]}}`,
		`query_range?start=1773143990&end=1773144000&step=10&query=count(m)`: ok + `{"resultType":"matrix","result":[{"metric":{},"values":[[1773143990,"1"],[1773144000,"2"]]}]}}`,
		`labels`:                                             ok + `["__name__","a.b","device","event","fleet"]}`,
		`labels?match[]=m&limit=2`:                           cut + `["__name__","a.b"]}`,
		`label/device/values`:                                ok + `["a","b","c"]}`,
		`label/device/values?match[]=m`:                      ok + `["a","b"]}`,
		`label/U__a_2e_b/values`:                             ok + `["x\n\"y"]}`,
		`label/__event__/values`:                             ok + `[]}`,
		`series?match[]=m&match[]={device="a"}`:              ok + `[` + a + `,` + b + `]}`,
		`series?match[]=m&end=1773143995`:                    ok + `[` + a + `]}`,
		`metadata?metric=outvane_device_records_acked_total`: ok + `{"outvane_device_records_acked_total":[{"type":"counter",`,
		`format_query?query=sum( m )`:                        ok + `"sum(m)"}`,
		`query_exemplars?query=m`:                            ok + `[]}`,
		`status/buildinfo`:                                   ok + `{"branch":"",`,

		`query?query=sum(`: bad + `query\": 1:5: parse error`,
		`query?query=` + strings.Repeat("(", maxQueryBytes+1): bad + `query\": it is longer`,
		`query?query=m&time=yesterday`:                        bad + "time",
		`query?query=m&time=NaN`:                              bad + "time",
		`query?query=m&limit=-1`:                              bad + "limit",
		`query_range?query=m&end=1&step=1`:                    bad + "start",
		`query_range?query=m&start=2&end=1&step=1`:            bad + "end",
		`query_range?query=m&start=1&end=2&step=0.0001`:       bad + "step",
		`query_range?query=m&start=-1e99&end=1e99&step=1y`:    ok,
		`query_range?query=m&start=0&end=11001&step=1`:        bad + "step",
		`series`:                               bad + "match[]",
		`series?match[]={device=~".*"}`:        bad + "match[]",
		`query?time=1773144000&query=m+on() m`: `422 {"error":"found duplicate series`,
		`query?query=sum_over_time(vector(time())[10d:1s])&timeout=1ms`:      `503 {"error":"query timed out`,
		`query?query=vector(1)[1y:1ms]`:                                      `422 {"error":"its subqueries`,
		`query?query=sum_over_time(vector(1)[1s:1ms])[1y:1y]`:                `422 {"error":"its subqueries`,
		`query_range?query=sum_over_time(m[1s:1ms])&start=0&end=1e9&step=1y`: `422 {"error":"its subqueries`,
		`write`: `404`,
	} {
		path, raw, _ := strings.Cut(request, "?")
		form := url.Values{}
		for pair := range strings.SplitSeq(raw, "&") {
			name, value, _ := strings.Cut(pair, "=")
			form.Add(name, value)
		}
		target := base + "/api/v1/" + path
		for _, got := range []string{ask(t, http.DefaultClient, "GET", target+"?"+form.Encode(), ""), ask(t, http.DefaultClient, "POST", target, form.Encode())} {
			if !strings.HasPrefix(got, want) {
				t.Errorf("%.200s:\n got %s\nwant %s", request, got, want)
			}
		}
	}

	for request, want := range map[string]string{
		"?device=c&from=2026-03-10T11:00:00Z": `200 {"events":[{"device":"c","runId":"r","seq":1,"time":"2026-03-10T11:00:00Z","event":"Rebooted","message":"after a power cut"}],"more":false}`,
		"?to=1773140399.999":                  `200 {"events":[],"more":false}`,
		"?start=0":                            bad + `start\": use device, from, to and limit`,
	} {
		if got := ask(t, http.DefaultClient, "GET", base+"/v1/events"+request, ""); !strings.HasPrefix(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", request, got, want)
		}
	}
}

func TestTheVersionIsTheLibrarys(t *testing.T) {
	text, err := os.ReadFile("../../../go.mod")
	check(t, err)
	// Prometheus 3.15.1 is the module's v0.315.1.
	if want := "github.com/prometheus/prometheus v0." + strings.Replace(prometheusVersion, ".", "", 1) + "\n"; !strings.Contains(string(text), want) {
		t.Errorf("go.mod does not have %q: change prometheusVersion", want)
	}
}

func TestQueriesWaitTheirTurn(t *testing.T) {
	a := &historyAPI{running: make(chan struct{}, 1), entered: make(chan struct{}, 2)}
	try := func() int {
		run := a.limited(func(http.ResponseWriter, *http.Request) error { return nil })
		if err := run(nil, httptest.NewRequestWithContext(t.Context(), "GET", "/?timeout=10ms", nil)); err != nil {
			return classify(err).status
		}
		return http.StatusOK
	}
	a.running <- struct{}{}
	waiting := try()
	a.entered <- struct{}{}
	a.entered <- struct{}{}
	if refused := try(); waiting != http.StatusServiceUnavailable || refused != http.StatusTooManyRequests {
		t.Errorf("got %d behind a running query, and %d behind a full queue", waiting, refused)
	}
}

func TestOnLoopbackOnlyThisMachinesOwnNamesAreAnswered(t *testing.T) {
	target := "http://" + start(t, Options{}, History{Missing: "no store here"}) + "/api/v1/labels"
	const admitted = `501 {"error":"no store here"`
	for header, want := range map[string]string{
		"Host: localhost:9465": admitted, "Host: [::1]:1": admitted, "Host: 127.0.0.1": admitted,
		"Host: example.com:9465": "403", "Host: localhost.example.com": "403", "Host: 127.0.0.1.example.com": "403",
		"Origin: http://example.com": "403", "Sec-Fetch-Site: cross-site": "403",
	} {
		if got := ask(t, http.DefaultClient, "POST", target, "", header); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", header, got, want)
		}
	}
}

func TestTheTokenGuardsEveryRouteOverTLS(t *testing.T) {
	ca := sandbox.NewPKI(t)
	cert, token := ca.Server, sandbox.WriteFile(t, "token", "\ufeffsesame-for-the-console\r\n")
	base := "https://" + start(t, Options{TokenFile: token, CertFile: cert.CertFile, KeyFile: cert.KeyFile}, History{})
	trust, err := config.TLS{CAFile: ca.CAFile}.Load()
	check(t, err)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	expect := func(want, path, authorization string) {
		t.Helper()
		if got := ask(t, client, "GET", base+path, "", "Host: history.example.com", "Authorization: "+authorization); !strings.HasPrefix(got, want) {
			t.Errorf("%s with %q: got %s, want %s", path, authorization, got, want)
		}
	}
	for _, path := range []string{"/", "/api/v1/labels", "/v1/events", "/v1/backup"} {
		for _, wrong := range []string{"", "Bearer", "Bearer sesame", "sesame-for-the-console"} {
			expect("401", path, wrong)
		}
	}
	expect("501", "/v1/events", "bearer sesame-for-the-console")
	expect("501", "/v1/events", "Basic "+base64.StdEncoding.EncodeToString([]byte("any:sesame-for-the-console")))

	check(t, os.WriteFile(token, []byte("renewed-for-the-console"), 0o600))
	expect("401", "/v1/events", "Bearer sesame-for-the-console")
	expect("501", "/v1/events", "Bearer renewed-for-the-console")
	check(t, os.WriteFile(token, []byte("short"), 0o600))
	expect("503", "/v1/events", "Bearer short")
	check(t, os.WriteFile(token, nil, 0o600))
	expect("503", "/v1/events", "Bearer ")
}
