// Command list prints the manual's table of series, for internal/dev/devicegen.
package main

import (
	"fmt"
	"strings"

	"github.com/outvane/outvane/bridge/internal/history/series"
)

func main() {
	fmt.Print("| Series | Labels | Meaning |\n|---|---|---|\n")
	for _, m := range series.Metrics() {
		labels := ""
		if len(m.LabelNames) > 0 {
			labels = "`" + strings.Join(m.LabelNames, "`, `") + "` "
		}
		fmt.Printf("| `%s` | %s| %s |\n", m.Name, labels, m.Help)
	}
}
