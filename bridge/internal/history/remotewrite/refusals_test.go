package remotewrite

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// complaining is a receiver that answers so to each request for which bad is true.
func complaining(t *testing.T, status int, words string, bad func(request []byte) bool) *rig {
	return newRig(t, Config{URL: serve(t, receiver(func(w http.ResponseWriter, _ *http.Request, request []byte) {
		if bad(request) {
			http.Error(w, words, status)
		}
	}))})
}

// The answers have the status and the error codes of Mimir's and Thanos's.
func TestOnlyEvidenceDropsARecord(t *testing.T) {
	for _, c := range []struct {
		status      int
		words, fate string
	}{
		{400, "its timestamp is too old (err-mimir-sample-timestamp-too-old)", "O"},
		{400, "not allowed (err-mimir-sample-out-of-order)", "O"},
		{400, "per-user series limit of 150000 exceeded (err-mimir-max-series-per-user)", "D"},
		{400, "a label is over the limit (err-mimir-label-value-too-long)", "D"},
		{400, "words that nobody has heard yet", "D"},
		{400, `bad series {sensor="duplicate sample for timestamp"}`, "D"},
		{409, "", "D"},
		{409, "conflict", "D"},
		{406, "not today", "D"},
		{413, "too large", "D"},
		{422, "unprocessable", "D"},
		{500, "panic", "D"},
		{400, "a different value (err-mimir-sample-duplicate-timestamp)", "R"},
		{409, "add 1 samples: duplicate sample for timestamp", "R"},
	} {
		t.Run(fmt.Sprint(c.status, " ", c.words), func(t *testing.T) {
			r := complaining(t, c.status, c.words, holds("late"))
			results := r.store(strings.Repeat(c.fate, 12)+"S", append(recent("late", 12), recent("other", 1)...)...)
			inLog := strings.ReplaceAll(c.words, `"`, `\"`)
			if !strings.Contains(results[0].Reason, c.words) || !strings.Contains(r.logged.String(), inLog) {
				t.Errorf("the reason is %q, and the log says %s", results[0].Reason, &r.logged)
			}
		})
	}
}

func TestRecordsThatASearchDoesNotReachAreNeverDropped(t *testing.T) {
	records := recent("pi", 500)
	for _, record := range records[:499] {
		record.Sample.Conditions = []string{"Twin"}
	}
	got := fates(complaining(t, 400, "duplicate sample for timestamp", holds("Twin")).Store(t.Context(), records))
	if !strings.HasPrefix(got, "RRRR") || got[499] == 'R' {
		t.Errorf("got the fates %s", got)
	}
}

func TestDevicesAtASeriesLimitHoldUpNoOthers(t *testing.T) {
	var cured atomic.Bool
	r := complaining(t, 400, "series limit exceeded", func(request []byte) bool {
		return !cured.Load() && (bytes.Contains(request, []byte("-new")) || bytes.Contains(request, []byte(probeMetric.Name)))
	})
	var live []history.Record
	for i := range 100 {
		live = append(live, recent(fmt.Sprint(i, "-new"), 1)[0], recent(fmt.Sprint(i, "-old"), 1)[0])
	}
	r.store(strings.Repeat("DS", 100), live...)
	r.store(strings.Repeat("DS", 100), live...)
	r.atMost(2*maxSuspectRefusals + 3)
	cured.Store(true)
	r.store(strings.Repeat("SS", 100), live...)
	r.atMost(3)
}

func TestTheReceiversWordsReachDevicesWithoutSecrets(t *testing.T) {
	url := serve(t, receiver(func(w http.ResponseWriter, req *http.Request, _ []byte) {
		http.Error(w, fmt.Sprint("no\n\x1b[2J", req.URL, req.Header["X-Key"]), http.StatusBadRequest)
	}))
	r := newRig(t, Config{URL: url + "/hunter1?key=hunter2", Headers: map[string]string{"X-Key": "hunter3"}})
	v := r.store("K", recent("pi", 1)...)[0]
	if v.Refused != topics.RefusedEverything || !strings.Contains(v.Reason, ": no") || strings.Contains(v.Reason, "hunter") || strings.ContainsAny(v.Reason, "\n\x1b") {
		t.Errorf("got %+v", v)
	}
}
