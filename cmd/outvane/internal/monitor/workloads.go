package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// describeFaults adds the units and containers that are or were at fault, newest first.
func describeFaults(sheet *show.Sheet, s *topics.State) {
	for _, f := range slices.Backward(s.WorkloadFaults) {
		sheet.Add("Workloads", "%s", f.Describe(time.Local))
	}
}

func describeWorkloads(sheet *show.Sheet, s *topics.Sample, now time.Time) {
	for _, u := range s.Units {
		sheet.Add("Units", "%s", workloadLine(topics.Container{
			Name: u.Name, State: u.State, Restarts: u.Restarts, OOMKills: u.OOMKills,
			LastExitCode: u.LastExitCode, LastExitUnixSeconds: u.LastExitUnixSeconds, CPUCores: u.CPUCores, MemoryBytes: u.MemoryBytes,
		}, now))
	}
	for _, c := range s.Containers {
		sheet.Add("Containers", "%s", workloadLine(c, now))
	}
}

func workloadLine(w topics.Container, now time.Time) string {
	state := w.State
	if state == topics.StateCrashLooping {
		state = "crash-looping"
	}
	parts := []string{w.Name + " is " + state}
	if w.CPUCores != nil {
		parts = append(parts, fmt.Sprintf("%.2f cores", *w.CPUCores))
	}
	if w.MemoryBytes != nil {
		parts = append(parts, show.Bytes(*w.MemoryBytes))
	}
	if w.Restarts != nil && *w.Restarts > 0 {
		parts = append(parts, show.Plural(uint64(*w.Restarts), "restart"))
	}
	if w.OOMKills > 0 {
		parts = append(parts, show.Plural(uint64(w.OOMKills), "OOM kill"))
	}
	if w.LastExitCode != nil && w.LastExitUnixSeconds != nil {
		parts = append(parts, fmt.Sprintf("exit code %d at %s", *w.LastExitCode, formatTime(time.Unix(*w.LastExitUnixSeconds, 0), now)))
	}
	if w.Image != "" {
		parts = append(parts, "image "+w.Image)
	}
	return show.Join(", ", parts...)
}

func describeEvidence(sheet *show.Sheet, label string, processes []topics.Process, log []string) {
	if len(processes) > 0 {
		sheet.Add(label, "  top processes then: %s", topics.DescribeProcesses(processes))
	}
	for _, line := range log {
		sheet.Add(label, "  | %s", line)
	}
}
