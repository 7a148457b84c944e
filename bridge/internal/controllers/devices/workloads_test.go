package devices

import (
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/topics"
)

func TestAnEventsMessageHasItsEvidence(t *testing.T) {
	processes := []topics.Process{{Name: "python3", Count: 2, Threads: 9, MemoryBytes: 3 << 20}}
	if got := withEvidence("short", topics.Event{Processes: processes}); got != "short. Top processes: python3 (3.0 MiB, 2 processes, 9 threads)" {
		t.Errorf("got %q", got)
	}
	log := append(slices.Repeat([]string{strings.Repeat("x", topics.MaxLogLineBytes)}, topics.MaxLogLines-1), "the cause")
	if got := withEvidence("failed", topics.Event{Log: log}); len(got) > topics.MaxTextBytes || !strings.HasSuffix(got, "x | the cause") {
		t.Errorf("got %d bytes: %q", len(got), got)
	}
}
