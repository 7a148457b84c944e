package agent

import (
	"fmt"
	"io"
	"strconv"
)

// row is one figure of the agent's, held against another.
type row struct {
	measure      string
	unit         func(float64) string
	ours, theirs float64
	against      string
}

func (r row) String() string {
	return fmt.Sprintf("| %s | %s | %s: %s | %.3f |", r.measure, r.unit(r.ours), r.against, r.unit(r.theirs), r.ours/r.theirs)
}

func printRows(out io.Writer, rows []row) {
	fmt.Fprint(out, "| Measure | Agent | Against | Ratio |\n|---|---|---|---|\n")
	for _, row := range rows {
		fmt.Fprintln(out, row)
	}
	fmt.Fprintln(out)
}

func micros(seconds float64) string  { return whole(seconds*1e6) + " µs" }
func millis(seconds float64) string  { return fmt.Sprintf("%.1f ms", seconds*1e3) }
func byteCount(bytes float64) string { return whole(bytes) + " B" }
func megabytes(bytes float64) string { return fmt.Sprintf("%.2f MB", bytes/1e6) }
func mebibytes(bytes float64) string { return fmt.Sprintf("%.1f MiB", bytes/(1<<20)) }
func perSecond(rate float64) string  { return whole(rate) + " records/s" }

// whole rounds a number that is not negative, and groups its digits.
func whole(n float64) string {
	text := strconv.FormatFloat(n, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
