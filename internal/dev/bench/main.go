// Command bench prints the tables of docs/internals/performance.md.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/outvane/outvane/internal/dev/bench/agent"
	"github.com/outvane/outvane/internal/dev/bench/growth"
	"github.com/outvane/outvane/internal/dev/bench/scale"
	"github.com/outvane/outvane/internal/dev/sandbox"
)

var parts = map[string]func(sandbox.T, io.Writer){
	"agent": agent.Run, "metered": agent.RunMetered, "links": agent.RunLinks, "bridge": scale.Run, "history": scale.RunHistory,
	"rollout": scale.RunRollout, "growth": growth.Run,
}

func main() {
	names := os.Args[1:]
	if len(names) == 0 {
		names = []string{"agent", "metered", "links", "bridge", "history", "rollout", "growth"}
	}
	if slices.ContainsFunc(names, func(name string) bool { return parts[name] == nil }) {
		fmt.Fprintln(os.Stderr, "usage: bench [agent] [metered] [links] [bridge] [history] [rollout] [growth]")
		os.Exit(2)
	}
	for _, name := range names {
		// A scope for each, so that one part's servers are gone before the next is measured.
		if err := sandbox.Run(context.Background(), os.Stderr, func(s *sandbox.Scope) { parts[name](s, os.Stdout) }); err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
			os.Exit(1)
		}
	}
}
