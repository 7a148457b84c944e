// Command bench prints the tables of docs/internals/performance.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outvane/outvane/internal/dev/bench/agent"
	"github.com/outvane/outvane/internal/dev/bench/growth"
	"github.com/outvane/outvane/internal/dev/bench/scale"
	"github.com/outvane/outvane/internal/dev/sandbox"
)

type part struct {
	name string
	run  func(sandbox.T, io.Writer)
	// waits marks a part that counts only bytes and mostly waits, so that it can run beside the others.
	waits bool
}

var parts = []part{
	{"metered", agent.RunMetered, true},
	{"history", scale.RunHistory, false},
	{"agent", agent.Run, false},
	{"bridge", scale.Run, false},
	{"rollout", scale.RunRollout, false},
	{"growth", growth.Run, false},
	{"links", agent.RunLinks, false},
}

func main() {
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	chosen := os.Args[1:]
	if slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }) {
		fmt.Fprintf(os.Stderr, "usage: bench [%s]\n", strings.Join(names, "] ["))
		os.Exit(2)
	}
	var beside sync.WaitGroup
	var failed, interrupted atomic.Bool
	measure := func(p part) {
		if err := p.measure(); err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", p.name, err)
			failed.Store(true)
			interrupted.CompareAndSwap(false, errors.Is(err, context.Canceled))
		}
	}
	for _, p := range parts {
		switch {
		case interrupted.Load() || (len(chosen) > 0 && !slices.Contains(chosen, p.name)):
		case p.waits:
			beside.Go(func() { measure(p) })
		default:
			measure(p)
		}
	}
	if beside.Wait(); failed.Load() {
		os.Exit(1)
	}
}

// measure prints the part's tables in one piece. Its servers are gone when it returns.
func (p part) measure() error {
	var tables strings.Builder
	start := time.Now()
	err := sandbox.Run(context.Background(), os.Stderr, func(s *sandbox.Scope) { p.run(s, &tables) })
	fmt.Printf("## %s (%.0f s)\n\n%s\n", p.name, time.Since(start).Seconds(), &tables)
	return err
}
