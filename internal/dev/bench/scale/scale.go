// Package scale measures the bridge under simulated fleets, on real servers.
package scale

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// A part starts servers of its own, takes a few minutes, and gives some rows of the table.
type part struct {
	name    string
	measure func(sandbox.T) []row
}

var parts = []part{
	{"steady", steady},
	{"ceiling", ceiling},
	{"storm", storm},
	{"hundred-thousand", hundredThousand},
	{"broker-cluster", brokerCluster},
}

type row struct {
	load, measured, target string
	met                    bool
}

// Run measures everything, and prints the manual's table.
func Run(t sandbox.T, out io.Writer) { RunParts(t, out, nil) }

// RunParts is [Run] for the named parts. No names means all.
func RunParts(t sandbox.T, out io.Writer, names []string) {
	var known []string
	for _, p := range parts {
		known = append(known, p.name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			t.Fatalf("there is no part %q: use one of %v", name, known)
		}
	}
	printTable(t, out, slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return len(names) > 0 && !slices.Contains(names, p.name) }))
}

func printTable(t sandbox.T, out io.Writer, parts []part) {
	fmt.Fprint(out, "| Load | Measured |\n|---|---|\n")
	for _, p := range parts {
		rows, err := try(t, p.measure)
		check(t, lifetime(t).Err())
		if err != nil {
			t.Logf("%s: %v", p.name, err)
			fmt.Fprintf(out, "| %s | FAILED: see the log |\n", p.name)
		}
		for _, r := range rows {
			fmt.Fprintf(out, "| %s | %s |\n", r.load, r.measured)
			if !r.met {
				t.Logf("%s: the target is missed: %s", r.load, r.target)
			}
		}
	}
}

// try stops all that measure has started before it returns, so that the next has the machine to itself.
func try[R any](t sandbox.T, measure func(sandbox.T) R) (result R, err error) {
	err = sandbox.Run(lifetime(t), os.Stderr, func(s *sandbox.Scope) { result = measure(s) })
	debug.FreeOSMemory()
	return result, err
}

// alone is [try] for a step that its part cannot do without.
func alone[R any](t sandbox.T, measure func(sandbox.T) R) R {
	result, err := try(t, measure)
	check(t, err)
	return result
}

// lifetime ends at Ctrl-C.
func lifetime(t sandbox.T) context.Context {
	if scope, ok := t.(*sandbox.Scope); ok {
		return scope.Context()
	}
	return context.Background()
}

// pass lets time go by under load.
func pass(t sandbox.T, d time.Duration) {
	select {
	case <-time.After(d):
	case <-lifetime(t).Done():
		t.Fatalf("interrupted")
	}
}

func check(t sandbox.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
