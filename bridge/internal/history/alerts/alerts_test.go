package alerts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/rules"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
)

const queueRule = `groups:
  - name: ours
    interval: 100ms
    rules:
      - alert: QueueLong
        expr: queue_length > 10
        annotations: {summary: "{{ $labels.queue }} holds {{ $value }}."}
`

func options(t *testing.T, c Config) (Options, *prometheus.GaugeVec) {
	t.Helper()
	db, err := tsdb.Open(t.TempDir(), nil, nil, tsdb.DefaultOptions(), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	registry := prometheus.NewRegistry()
	length := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "queue_length"}, []string{"queue"})
	registry.MustRegister(length)
	return Options{
		Config: c, Fleet: "shops", Storage: db, Gatherer: registry, Metrics: NewMetrics(registry), Log: zerolog.Nop(),
		Engine: promql.NewEngine(promql.EngineOpts{MaxSamples: 1e6, Timeout: time.Minute}),
	}, length
}

func background(t *testing.T, run func(context.Context)) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	t.Cleanup(func() { stop(); running.Wait() })
}

func TestARuleOnTheBridgesOwnMetricsReachesTheWebhookAndEnds(t *testing.T) {
	t.Parallel()
	alertmanager := sandbox.StartAlertmanager(t)
	// One Alertmanager that is down holds up no other.
	o, length := options(t, Config{RuleFiles: []string{sandbox.WriteFile(t, "r.yml", queueRule)}, URLs: []string{"http://" + sandbox.FreeAddr(t), alertmanager.URL + "/"}})
	length.WithLabelValues(`"{{ . }}"`).Set(11)
	m := New(t.Context(), o)
	m.scrapeInterval = 50 * time.Millisecond
	background(t, m.Run)

	got := alertmanager.Await(t, "QueueLong", "firing")
	if got.Labels["fleet"] != "shops" || got.Labels["job"] != "outvane-bridge" || got.Annotations["summary"] != `"{{ . }}" holds 11.` {
		t.Errorf("the webhook got %+v", got)
	}
	if active := m.Active(); len(active) != 1 || active[0].State != rules.StateFiring {
		t.Errorf("the active alerts are %+v", active)
	}
	length.Reset() // only its stale marker can end the alert this soon
	alertmanager.Await(t, "QueueLong", "resolved")
}

func TestAnAlertWaitsForAlertmanagerAndFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	requests := make(chan string, 2)
	redirect := make(chan bool, 1)
	redirect <- true
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- fmt.Sprint(r.URL.Path, " ", r.Header.Get("Authorization"), " ", strings.Contains(string(body), `{"alertname":"A","fleet":"shops"}`))
		select {
		case <-redirect:
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		default:
		}
	}))
	t.Cleanup(server.Close)
	o, _ := options(t, Config{URLs: []string{server.URL + "/am/api/v2/alerts"}, TokenFile: sandbox.WriteFile(t, "token", "s3cret\n")})
	n := newNotifier(o)
	background(t, n.run)
	n.add(&rules.Alert{Labels: labels.FromStrings("alertname", "A")})
	for range 2 {
		if got, want := <-requests, "/am/api/v2/alerts Bearer s3cret true"; got != want {
			t.Errorf("the request is %q, want %q", got, want)
		}
	}
	if failed := testutil.ToFloat64(o.Metrics.failed); failed != 1 {
		t.Errorf("%v errors are counted", failed)
	}
}

func TestAStoreThatTakesNoWritesRaisesAnAlertWithNoRule(t *testing.T) {
	own, start, full := ownMetrics{fleet: "shops"}, time.Unix(1e9, 0), errors.New("no space left")
	if sent := own.alertOn(full, start); sent != nil {
		t.Errorf("the first failure sends %+v", sent)
	}
	if sent := own.alertOn(full, start.Add(time.Minute)); len(sent) != 1 || !sent[0].ResolvedAt.IsZero() || !strings.Contains(sent[0].Annotations.Get("summary"), "no space left") {
		t.Errorf("a minute of failures sends %+v", sent)
	}
	if sent := own.alertOn(nil, start.Add(2*time.Minute)); len(sent) != 1 || sent[0].ResolvedAt.IsZero() {
		t.Errorf("the recovery sends %+v", sent)
	}
	if sent := own.alertOn(nil, start.Add(3*time.Minute)); sent != nil {
		t.Errorf("the next write sends %+v", sent)
	}
}

func TestABrokenFileLeavesTheRulesAsTheyWere(t *testing.T) {
	file := sandbox.WriteFile(t, "r.yml", "\ufeff"+strings.ReplaceAll(queueRule, "\n", "\r\n"))
	o, _ := options(t, Config{RuleFiles: []string{file}, DefaultRules: true})
	m := New(t.Context(), o)
	go m.rules.Run()
	defer m.rules.Stop()
	for _, loaded := range []float64{1, 0} {
		m.load()
		has := map[string]bool{}
		for _, rule := range m.rules.Rules() {
			has[rule.Name()] = true
		}
		if !has["QueueLong"] || !has["OutvaneWatchdog"] || has["OutvaneBridgeDown"] || testutil.ToFloat64(o.Metrics.loaded) != loaded {
			t.Errorf("the rules are %v, and want the gauge at %v", has, loaded)
		}
		if err := os.WriteFile(file, []byte("groups: ["), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	file := func(text string) []string { return []string{sandbox.WriteFile(t, "r.yml", text)} }
	for want, c := range map[string]Config{
		"no file matches":           {RuleFiles: []string{t.TempDir() + "/*.yml"}},
		"could not parse":           {RuleFiles: file(strings.Replace(queueRule, "> 10", "> >", 1))},
		"field exp not found":       {RuleFiles: file(strings.Replace(queueRule, "expr", "exp", 1))},
		"several YAML documents":    {RuleFiles: file(queueRule + "---\n" + queueRule)},
		"line 1: is not UTF-8":      {RuleFiles: file("# over 8 \xb0C\n" + queueRule)},
		"with spaces, not tabs":     {RuleFiles: file("groups:\n\t- name: shops\n")},
		"did not find expected":     {RuleFiles: file(queueRule + "---\ngroups: [")},
		"not an http or https URL":  {URLs: []string{"alertmanager:9093"}},
		"would go unencrypted":      {URLs: []string{"http://me:hunter2@alertmanager.example"}},
		"is not set, but settings":  {TokenFile: "token"},
		"the URL is not encrypted":  {URLs: []string{"http://localhost"}, TLS: config.TLS{CAFile: "ca.crt"}},
		"alertmanager-token-file: ": {URLs: []string{"http://localhost"}, TokenFile: t.TempDir() + "/none"},
	} {
		if err := c.Check(true, false); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
	if err := (Config{URLs: []string{"http://localhost"}}).Check(false, false); err == nil {
		t.Error("an Alertmanager is taken, with no store to evaluate rules on")
	}
}
