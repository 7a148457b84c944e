package remotewrite

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/history"
)

func TestAURLThatTakesAnythingIsNoReceiver(t *testing.T) {
	for _, status := range []int{200, 202, 204} {
		r := newRig(t, Config{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })})
		r.store("KKK", recent("pi", 3)...)
		r.store("KKK", recent("pi", 3)...)
		if n := strings.Count(r.logged.String(), "no remote-write receiver"); n != 1 {
			t.Errorf("%d: the log says %s", status, &r.logged)
		}
	}
}

func TestOnlyAReceiversRefusalIsEvidence(t *testing.T) {
	for status, fate := range map[int]string{400: "S", 415: "S", 401: "K", 404: "K", 429: "K", 500: "K", 502: "K"} {
		r := newRig(t, Config{URL: serve(t, func(w http.ResponseWriter, req *http.Request) {
			if req.ContentLength == int64(len(malformedWrite)) {
				w.WriteHeader(status)
			}
		})})
		r.store(fate, recent("pi", 1)...)
	}
}

func TestEvidenceIsCheckedAgainWhenItMayHaveChanged(t *testing.T) {
	answering := func(status int) *http.HandlerFunc {
		return new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
	}
	for _, sign := range []string{"another answer", "a new connection", "an outage", "a minute"} {
		t.Run(sign, func(t *testing.T) {
			var handler atomic.Pointer[http.HandlerFunc]
			works := receiver(func(http.ResponseWriter, *http.Request, []byte) {})
			handler.Store(&works)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { (*handler.Load())(w, req) }))
			defer server.Close()
			r := newRig(t, Config{URL: server.URL})
			r.store("S", recent("pi", 1)...)
			r.evidence.at = time.Now().Add(time.Hour) // however slow this machine is
			r.store("S", recent("pi", 1)...)
			r.atMost(1)

			blackHole := answering(http.StatusOK)
			switch sign {
			case "another answer":
				blackHole = answering(http.StatusNoContent)
			case "a new connection":
				server.CloseClientConnections()
			case "an outage":
				handler.Store(answering(http.StatusBadGateway))
				r.store("K", recent("pi", 1)...)
			case "a minute":
				r.evidence.at = time.Now().Add(-evidenceTTL)
			}
			handler.Store(blackHole)
			r.store("K", recent("pi", 1)...)
			handler.Store(&works)
			r.store("S", recent("pi", 1)...)
		})
	}
}

func TestAWriteThatAGatewayTookIsSentAgainToTheReceiver(t *testing.T) {
	for _, writesBefore := range []int{0, 1} {
		var swallow atomic.Bool
		var received atomic.Int64
		works := receiver(func(w http.ResponseWriter, _ *http.Request, request []byte) {
			received.Add(int64(len(request)))
			w.WriteHeader(http.StatusNoContent)
		})
		r := newRig(t, Config{URL: serve(t, func(w http.ResponseWriter, req *http.Request) {
			if swallow.Swap(false) {
				fmt.Fprint(w, "OK")
			} else {
				works(w, req)
			}
		})})
		for range writesBefore {
			r.store("S", recent("pi", 1)...)
		}
		for range 2 { // the second time shows that the gateway's answer was not vouched for
			received.Store(0)
			swallow.Store(true)
			if r.store("S", recent("pi", 1)...); received.Load() == 0 {
				t.Errorf("after %d writes, a record was acked that only the gateway has seen", writesBefore)
			}
		}
	}
}

func TestVictoriaMetricsHasWhatIsAcked(t *testing.T) {
	t.Parallel()
	v := sandbox.StartVictoriaMetrics(t, "-retentionPeriod=2d", "-dedup.minScrapeInterval=1ms")
	now := time.Now()
	records := []history.Record{sampleAt("pi", 1, now.Add(-40*day)), sampleAt("pi", 2, now.Add(-3*day)), sampleAt("pi", 3, now.Add(-day))}
	has := func(samples int) {
		t.Helper()
		sandbox.Eventually(t, "the samples to show", func() error {
			found, err := v.Query(`outvane_device_sample_sequence[50d]`)
			if err == nil && (len(found) != 1 || len(found[0].Points) != samples) {
				err = fmt.Errorf("got %v, want %d points", found, samples)
			}
			return err
		})
	}

	for _, path := range []string{"/", "/write", "/api/v2/write", "/api/v1/import", "/api/v1/import/prometheus", "/health"} {
		newRig(t, Config{URL: v.URL + path}).store("KKK", records...)
	}
	newRig(t, Config{URL: v.URL + "/prometheus/api/v1/write"}).store("OO", records[:2]...)
	r := newRig(t, Config{URL: v.WriteURL})
	if reason := r.store("OOS", records...)[0].Reason; !strings.Contains(reason, "2 days") || !strings.Contains(reason, "-retentionPeriod") {
		t.Errorf("the reason is %q", reason)
	}
	has(1)

	v.RestartWith("-retentionPeriod=1") // a month, which is its default
	r.store("OSS", records...)
	has(2)

	v.RestartWith("-retentionPeriod=1", "-metricsAuthKey=hidden")
	if reason := newRig(t, Config{URL: v.WriteURL}).store("OSS", records...)[0].Reason; !strings.Contains(reason, "--remote-write-retention") {
		t.Errorf("with its retention hidden, the reason is %q", reason)
	}
	v.RestartWith("-retentionPeriod=2", "-metricsAuthKey=hidden")
	newRig(t, Config{URL: v.WriteURL, Retention: 62 * day}).store("SSS", records...)
	has(3)
}

func TestRetentionIsReadInEachUnit(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"1": 31 * day, "1M": 31 * day, "0.5": 372 * time.Hour, "36h": 36 * time.Hour, "2w": 14 * day, "1y": 365 * day, "9999y": 100 * 365 * day, "1d12h": 0, "..": 0,
	} {
		got, err := parseRetention(fmt.Appendf(nil, "up 1\nflag{name=\"retentionPeriod\", value=%q, is_set=\"true\"} 1\n", value))
		if got != want || (err != nil) != (want == 0) {
			t.Errorf("%s gave %v and the error %v, want %v", value, got, err, want)
		}
	}
}
