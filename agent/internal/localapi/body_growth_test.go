package localapi

import (
	"runtime"
	"strings"
	"testing"
)

func TestADeepReportAllocatesNoMoreThanAFlatOne(t *testing.T) {
	allocated := func(depth int) uint64 {
		level := `{"` + strings.Repeat("k", 80) + `":`
		body := `{"status":` + strings.Repeat(level, depth) + "[" + strings.Repeat("1,", 10_000) + "1e999]" + strings.Repeat("}", depth+1)
		d := newDevice()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		expect(t, d.call("PUT /v1/reports/widget.example.com/_/w", body), 200, "{")
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if flat, deep := allocated(3), allocated(30); deep > 2*flat {
		t.Errorf("3 levels allocate %d bytes, and 30 allocate %d", flat, deep)
	}
}
