package growth

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/topics"
)

const reportURL = "http://localhost/v1/reports/widget.example.com/_/w"

func onLocalAPI(send func(*sandbox.Scope, *http.Client)) func(*sandbox.Scope) outcome {
	return func(s *sandbox.Scope) outcome {
		agent := newStack(s).StartAgent("device")
		client := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", agent.Socket)
		}}}
		defer client.CloseIdleConnections()
		return underCap(s, "agent", agent.Process, agentCap, func() { send(s, client) })
	}
}

func localAPIRefusals() []refusal {
	request := func(method, url string, body io.Reader, want string) func(*sandbox.Scope) outcome {
		return onLocalAPI(func(s *sandbox.Scope, client *http.Client) { expectRefusal(s, client, method, url, body, want) })
	}
	metrics := `{"metrics":{` + numbered(`"m%d":1,`, 90_000) + `"n":1}}`
	return []refusal{
		{"A body, 1 MiB and 64 KiB", "1 GiB", request(http.MethodPut, reportURL, gibibyte(), "413")},
		{"A resource's body, 8 KiB", "1 GiB", request(http.MethodPut, "http://localhost/v1/resources/example.com/camera", gibibyte(), "413")},
		{"A report, 64 KiB", "A patch of 90,000 metrics", request(http.MethodPatch, reportURL, strings.NewReader(metrics), "413")},
		{"A report's depth, 32", "9,000 levels", request(http.MethodPut, reportURL,
			strings.NewReader(`{"status":`+strings.Repeat(`{"a":`, 9000)+"1"+strings.Repeat("}", 9001)), "deeper than the limit")},
		{"256 reports", "2,560, one after another", onLocalAPI(tooManyReports)},
		{"256 waiting requests", "1,000", onLocalAPI(tooManyWaiting)},
	}
}

func tooManyReports(s *sandbox.Scope, client *http.Client) {
	for i := range factor * topics.MaxReports {
		url := fmt.Sprint(reportURL, i)
		if i >= topics.MaxReports {
			expectRefusal(s, client, http.MethodPut, url, strings.NewReader("{}"), "--max-reports")
			continue
		}
		request, err := http.NewRequestWithContext(s.Context(), http.MethodPut, url, strings.NewReader("{}"))
		check(s, err)
		response, err := client.Do(request)
		check(s, err)
		response.Body.Close()
	}
}

func tooManyWaiting(s *sandbox.Scope, client *http.Client) {
	const requests, limit = 1000, 256
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/v1/assignments/edgeservice/default/absent?wait=1m", nil)
	check(s, err)
	answers := make(chan string, requests)
	for range requests {
		go func() {
			response, err := client.Do(request)
			if err != nil {
				answers <- err.Error()
				return
			}
			response.Body.Close()
			answers <- response.Status
		}()
	}
	for range requests - limit {
		if answer := <-answers; !strings.HasPrefix(answer, "503") {
			s.Fatalf("a request gives %s", answer)
		}
	}
}

func scrapeRefusals() []refusal {
	return []refusal{
		{"A scrape, 8 MiB", "Comments without end", endlessScrape("# comment %d\n", "over 8 MiB")},
		{"A scrape's line, 64 KiB", "A line without end", endlessScrape("name%d", "over 64 KiB")},
		{"2,000 scraped series", "Series without end", endlessScrape("m{n=\"%d\"} 1\n", "over 2000 series")},
	}
}

// endlessScrape is timed from the agent's request until it hangs up.
func endlessScrape(format, want string) func(*sandbox.Scope) outcome {
	return func(s *sandbox.Scope) outcome {
		var capped atomic.Bool
		took, text := make(chan time.Duration, 1), numbered(format, 5000)
		target := startTarget(s, 200*time.Millisecond, func(w http.ResponseWriter, _ *http.Request) {
			if !capped.Load() {
				return
			}
			start := time.Now()
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, text)
			}
			select {
			case took <- time.Since(start):
			default:
			}
		})
		agent := newStack(s).StartAgentWithConfig("device", target)
		o := underCap(s, "agent", agent.Process, agentCap, func() {
			capped.Store(true)
			agent.AwaitLog(want)
		})
		o.took = <-took
		return o
	}
}
