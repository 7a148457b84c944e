// Package scale measures the bridge under simulated fleets, on real servers.
package scale

import (
	"io"

	"github.com/outvane/outvane/internal/sandbox"
)

// Run measures each row, and prints the Markdown tables of the manual.
func Run(t sandbox.T, out io.Writer) {
	t.Helper()
	for _, measure := range rows {
		measure(t, out)
	}
}

var rows []func(sandbox.T, io.Writer)
