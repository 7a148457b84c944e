package growth

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// The caps on memory. They count all that is mapped for writing, also what the Go runtime never touches.
const (
	agentCap  = 160 << 20
	bridgeCap = 256 << 20
	toolCap   = 256 << 20
)

// A refusal is one input far past a limit. Its try fails unless the program refuses it for that limit and, if it is a server, lives on.
type refusal struct {
	limit, input string
	try          func(*sandbox.Scope) outcome
}

type outcome struct {
	program string
	took    time.Duration
	peakMiB float64
	cap     uint64
}

func printRefusals(t sandbox.T, out io.Writer) {
	fmt.Fprint(out, "| Limit | Input | Program | Refused in | Peak RSS | Cap |\n|---|---|---|---|---|---|\n")
	for _, r := range slices.Concat(localAPIRefusals(), scrapeRefusals(), messageRefusals(), queryRefusals(), fileRefusals(t)) {
		var o outcome
		failure := alone(t, 30*time.Second, func(s *sandbox.Scope) {
			// Go maps over addresses that it has reserved, so Linux lets the mapping that crosses the cap through, and refuses the next.
			if o = r.try(s); o.peakMiB > float64(o.cap>>20) {
				s.Fatalf("the %s took %.0f MiB, which is over its cap", o.program, o.peakMiB)
			}
		})
		if failure != "" {
			fmt.Fprintf(out, "| %s | %s | | %s | | |\n", r.limit, r.input, failure)
		} else {
			fmt.Fprintf(out, "| %s | %s | %s | %.1f ms | %.1f MiB | %d MiB |\n", r.limit, r.input, o.program, o.took.Seconds()*1000, o.peakMiB, o.cap>>20)
		}
	}
	fmt.Fprintln(out)
}

// underCap times send, which returns when a running program has refused.
func underCap(t sandbox.T, program string, p *sandbox.Process, bytes uint64, send func()) outcome {
	capMemory(t, p, bytes)
	costs, start := startMeasuring(t, p), time.Now()
	send()
	took := time.Since(start)
	return outcome{program, took, costs().peakMiB, bytes}
}

// repeated is endless.
type repeated byte

func (r repeated) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(r)
	}
	return len(p), nil
}

// gibibyte has no length that a request could announce.
func gibibyte() io.Reader { return io.LimitReader(repeated('x'), 1<<30) }

// expectRefusal makes a request, and wants a text in the answer's status line or body.
func expectRefusal(s *sandbox.Scope, client *http.Client, method, url string, body io.Reader, want string) {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	check(s, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := client.Do(request)
	check(s, err)
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	if answer := response.Status + " " + string(text); response.StatusCode < http.StatusBadRequest || !strings.Contains(answer, want) {
		s.Fatalf("the answer is %s (%v), which lacks %q", answer, err, want)
	}
}

// numbered fills in a format with each number below count.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}
