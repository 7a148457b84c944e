package scrape

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/topics"
)

func TestWhatATargetAnswers(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/metrics":
			fmt.Fprint(w, "node_a 1\nnode_b 2\nnode_c{broken\ngo_x 3\n{\"node_/d\"} 4\n")
		case "/moved":
			http.Redirect(w, r, "/metrics", http.StatusFound)
		case "/page":
			fmt.Fprint(w, "<!DOCTYPE html>")
		case "/packed":
			w.Header().Set("Content-Encoding", "gzip")
		case "/cut":
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "node_a 1\nnode_b 12")
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = fmt.Fprintln(w, "#", strings.Repeat("x", 60_000))
			}
		case "/huge":
			w.Header().Set("Content-Length", "1000000000") // and none of it is sent
		case "/stalls":
			fmt.Fprint(w, "node_a 1\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	for path, want := range map[string]string{
		"/metrics": "[node_/d node_a]",
		"/moved":   "BadStatus HTTP status 302 is a redirect",
		"/none":    "BadStatus HTTP status 404",
		"/page":    `Malformed the answer is "text/html; charset=utf-8"`,
		"/packed":  `Malformed the answer has the encoding "gzip"`,
		"/cut":     "Unreachable unexpected EOF",
		"/endless": "TooLarge the answer has over 8 MiB",
		"/huge":    "TooLarge the answer has over 8 MiB",
		"/stalls":  "Timeout the answer took over 50ms",
	} {
		timeout := time.Minute
		if path == "/stalls" {
			timeout = 50 * time.Millisecond
		}
		metrics, failed := Config{URL: server.URL + path, Keep: []string{"node_*"}, Drop: []string{"node_[bc]"}}.fetch(t.Context(), timeout)
		got := fmt.Sprint(slices.Sorted(maps.Keys(metrics)))
		if failed != nil {
			got = fmt.Sprint(failed.reason, " ", failed.error)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

// targets stands in for the network. A URL's host is how long its answer takes.
type targets struct{ asked chan string }

func (n targets) RoundTrip(r *http.Request) (*http.Response, error) {
	n.asked <- r.URL.Host
	takes, err := time.ParseDuration(r.URL.Host)
	if err != nil {
		return nil, err
	}
	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-time.After(takes):
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("a 1"))}, nil
	}
}

func TestEachSampleGetsWhatIsReadyAndWaitsForNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, real := targets{make(chan string, 100)}, client.Transport
		client.Transport = network
		defer func() { client.Transport = real }()
		var (
			s   Scraper
			log bytes.Buffer
		)
		ctx, cancel := context.WithCancel(zerolog.New(&log).WithContext(t.Context()))
		defer cancel()
		configs := []Config{
			{Name: "quick", URL: "http://1s"}, {Name: "hung", URL: "http://1h"}, {Name: "broken", URL: "http://user:secret@nowhere/?token=secret"},
			{Name: "slow", URL: "http://15s", Timeout: time.Minute}, {Name: "rare", URL: "http://1s", Interval: 30 * time.Second},
		}
		sample := func(want string) {
			t.Helper()
			var got []string
			for _, scrape := range s.Take(ctx, configs, 10*time.Second) {
				if scrape.Up != nil {
					got = append(got, fmt.Sprintf("%s:%d%s@%d", scrape.Job, scrape.Len(), scrape.Reason, scrape.AgeMillis))
				}
			}
			if strings.Join(got, " ") != want {
				t.Errorf("got %q, want %q", got, want)
			}
			time.Sleep(10 * time.Second)
		}
		const each = "quick:1@5500 hung:0Timeout@5500 broken:0Unreachable@5500"
		sample("")
		sample(each + " rare:1@5500")
		sample(each + " slow:1@20000")
		sample(each)
		sample(each + " slow:1@20000 rare:1@5500")
		if text := log.String(); strings.Count(text, "\n") != 2 || strings.Contains(text, "secret") {
			t.Errorf("the log should have each failure once, and no secret:\n%s", text)
		}

		configs = []Config{configs[0], {Name: "hung", URL: "http://2s"}}
		sample("quick:1@5500")
		sample("quick:1@5500 hung:1@5500")
		configs = nil
		sample("")
		asked := len(network.asked)
		sample("")
		if n := len(network.asked) - asked; n > 0 {
			t.Errorf("with no target, %d were asked", n)
		}
	})
}

func TestOffCostsNothing(t *testing.T) {
	var s Scraper
	if n := testing.AllocsPerRun(10, func() { s.Take(t.Context(), nil, time.Second) }); n > 0 {
		t.Errorf("a sample allocates %v times", n)
	}
}

func TestABadConfigNamesItsField(t *testing.T) {
	const url = "http://127.0.0.1:9100/metrics"
	for want, c := range map[string]Config{
		"":                                 {Name: "app", URL: url, Keep: []string{"node_*", "http.*", "a?[bc]"}, Interval: time.Minute},
		`scrape[1].name: "" must be`:       {URL: url},
		"scrape[1].name: node is used":     {Name: "node", URL: url},
		`scrape[1].name: "outvane-bridge"`: {Name: "outvane-bridge", URL: url},
		"scrape[1].url: use a whole URL":   {Name: "app", URL: "localhost:9100"},
		"scrape[1].url: a password":        {Name: "app", URL: "http://u:p@camera.example/metrics"},
		"scrape[1].interval: 1s is not":    {Name: "app", URL: url, Interval: time.Second},
		"scrape[1].timeout: 5ns is not":    {Name: "app", URL: url, Timeout: 5},
		`scrape[1].keep: "node_.*" is not`: {Name: "app", URL: url, Keep: []string{"node_.*"}},
		`scrape[1].drop: "a|b" is not`:     {Name: "app", URL: url, Drop: []string{"a|b"}},
		`scrape[1].drop: "a[" is not`:      {Name: "app", URL: url, Drop: []string{"a["}},
	} {
		err := Validate([]Config{{Name: "node", URL: url}, c}, 10*time.Second, false)
		if (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if Validate(make([]Config, topics.MaxScrapes+1), time.Second, false) == nil {
		t.Error("too many targets pass")
	}
}
