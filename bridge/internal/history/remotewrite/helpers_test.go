package remotewrite

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// A rig is a sink whose requests are counted and whose log is kept.
type rig struct {
	*Sink
	t        *testing.T
	next     http.RoundTripper
	requests atomic.Int64
	logged   strings.Builder
}

func newRig(t *testing.T, config Config) *rig {
	t.Helper()
	r := &rig{t: t}
	var err error
	if r.Sink, err = New(config, "f", zerolog.New(zerolog.SyncWriter(&r.logged))); err != nil {
		t.Fatal(err)
	}
	r.next, r.client.Transport = r.client.Transport, r
	r.client.Timeout = sandbox.Timeout
	t.Cleanup(func() {
		r.client.Transport = r.next
		r.Close()
	})
	return r
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	r.requests.Add(1)
	return r.next.RoundTrip(req)
}

// store checks the fates, given as a letter for each record: Stored, Rejected, Kept, or kept and
// deferred, as too Old or for another cause (D).
func (r *rig) store(want string, records ...history.Record) []history.Result {
	r.t.Helper()
	r.requests.Store(0)
	results := r.Store(r.t.Context(), records)
	if got := fates(results); got != want {
		r.t.Fatalf("got the fates %s, want %s; the log says:\n%s", got, want, &r.logged)
	}
	for _, v := range results {
		if (v.Outcome == history.Stored) != (v.Reason == "") || len(v.Reason) > 500 {
			r.t.Fatalf("the fate %d has the reason %q", v.Outcome, v.Reason)
		}
	}
	return results
}

func (r *rig) atMost(requests int64) {
	r.t.Helper()
	if got := r.requests.Load(); got > requests {
		r.t.Errorf("it took %d requests, want at most %d", got, requests)
	}
}

func fates(results []history.Result) string {
	letters := make([]byte, len(results))
	for i, v := range results {
		letters[i] = map[history.Outcome]byte{history.Stored: 'S', history.Retry: 'K', history.Rejected: 'R'}[v.Outcome]
		if v.Refused.Defers() {
			letters[i] = map[topics.Refusal]byte{topics.RefusedOld: 'O', topics.RefusedRecords: 'D'}[v.Refused]
		}
	}
	return string(letters)
}

func sampleAt(device string, seq int, at time.Time) history.Record {
	return history.Record{Device: device, Sample: &topics.Sample{
		Stamp:    topics.Stamp{RunID: "run", Seq: uint64(seq), Time: at},
		Readings: topics.Readings{CPU: &topics.CPU{UsagePercent: 50}},
	}}
}

func eventAt(device string, at time.Time, kind topics.EventType, condition *topics.Condition) history.Record {
	return history.Record{Device: device, Event: &topics.Event{Stamp: topics.Stamp{RunID: "run", Time: at}, Type: kind, Condition: condition}}
}

// backlog returns n samples a second apart, numbered from 1.
func backlog(device string, n int, start time.Time) []history.Record {
	records := make([]history.Record, n)
	for i := range records {
		records[i] = sampleAt(device, i+1, start.Add(time.Duration(i)*time.Second))
	}
	return records
}

func withReport(record history.Record, fps float64) history.Record {
	record.Reports = []topics.Report{{
		Object:     topics.ObjectRef{Kind: "deployment.apps", Namespace: "shop", Name: "web"},
		ReportBody: topics.ReportBody{Metrics: map[string]float64{"fps": fps}, Counters: map[string]float64{"frames": 900}},
	}}
	return record
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// receiver refuses what is not snappy, as a real one does, and hands on the rest unpacked.
func receiver(handle func(w http.ResponseWriter, req *http.Request, request []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		packed, _ := io.ReadAll(req.Body)
		request, err := snappy.Decode(nil, packed)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		handle(w, req, request)
	}
}

// points returns the raw points of the one series that a selector names.
func points(t *testing.T, p *sandbox.Prometheus, selector string) []sandbox.Point {
	t.Helper()
	found, err := p.Query(selector + "[30d]")
	if err != nil || len(found) != 1 {
		t.Fatalf("%s gave %d series, and the error %v", selector, len(found), err)
	}
	return found[0].Points
}
