// Command part runs some of the bridge's benchmarks, by name.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/outvane/outvane/internal/dev/bench/scale"
	"github.com/outvane/outvane/internal/dev/sandbox"
)

func main() {
	if err := sandbox.Run(context.Background(), os.Stderr, func(s *sandbox.Scope) { scale.RunParts(s, os.Stdout, os.Args[1:]) }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
