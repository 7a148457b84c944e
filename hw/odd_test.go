package hw

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/topics"
)

// TestOddMachines reads each tree in testdata/odd, on top of plain.tree. A tree's section args holds the agent's
// flags, and its section want has lines "fact: value". The fact "conditions" lists those that are true, and none by default.
// That one is for the test of agent/internal/conditions, which takes the readings from testdata/odd.jsonl.
func TestOddMachines(t *testing.T) {
	trees, err := filepath.Glob("testdata/odd/*.tree")
	must(t, err)
	var golden []byte
	for _, tree := range trees {
		name := strings.TrimSuffix(filepath.Base(tree), ".tree")
		t.Run(name, func(t *testing.T) {
			var opened sync.Map
			r := newRig(t, "plain", func(r *rig, h *host) {
				r.unpack("odd/" + name)
				switch flag, value, _ := strings.Cut(h.files.text(r.path("args")), " "); flag {
				case "--mounts":
					h.Mounts = strings.Split(value, ",")
				case "--storage-mount":
					h.StorageMount = value
				}
				h.files.open = func(path string, flags int, mode uint32) (int, error) {
					opened.Store(path, true)
					return unix.Open(path, flags, mode)
				}
			})
			got := r.second()
			text, err := os.ReadFile(r.path("want"))
			must(t, err)
			want, facts := map[string]string{"unopened": "get_throttled"}, factsOf(r, got)
			for line := range strings.Lines(string(text)) {
				fact, value, _ := strings.Cut(line, ":")
				if want[fact] = strings.TrimSpace(value); fact != "conditions" && fact != "unopened" {
					equal(t, fact, strings.Join(facts[fact], ", "), want[fact])
				}
			}
			for path := range opened.Range {
				if strings.HasSuffix(fmt.Sprint(path), want["unopened"]) {
					t.Errorf("%s was opened", path)
				}
			}
			r.wantLogs()

			got.UptimeSeconds, got.Load, got.PIDs, got.ClockSynchronized, got.SourcesUp = nil, nil, nil, nil, nil // alike in all
			line, err := json.Marshal(struct {
				Tree, Conditions string
				Readings         topics.Readings
			}{name, want["conditions"], got})
			must(t, err)
			golden = append(append(golden, line...), '\n')
		})
	}
	if *update {
		must(t, os.WriteFile("testdata/odd.jsonl", golden, 0o644))
	}
	kept, err := os.ReadFile("testdata/odd.jsonl")
	must(t, err)
	for line := range strings.Lines(string(golden)) {
		if !slices.Contains(slices.Collect(strings.Lines(string(kept))), line) {
			t.Errorf("testdata/odd.jsonl lacks this line; if it is right, run with -update:\n%s", line)
		}
	}
}

func factsOf(r *rig, got topics.Readings) map[string][]string {
	const gib = 1 << 30
	inv := r.inventory()
	facts := map[string][]string{"model": {inv.CPUModel}, "os": {inv.OSImage}, "serial": {inv.SerialNumber}}
	add := func(fact, format string, args ...any) {
		facts[fact] = append(facts[fact], fmt.Sprintf(format, args...))
	}
	add("cores", "%d", inv.LogicalCores)
	add("available", "%.2f GiB", float64(got.Memory.AvailableBytes)/gib)
	if got.CPU != nil {
		add("cpu", "%g", got.CPU.UsagePercent)
	}
	for _, s := range got.Temperatures {
		if s.CriticalCelsius == nil {
			add("sensors", "%s=%g", s.Sensor, s.Celsius)
		} else {
			add("sensors", "%s=%g/%g", s.Sensor, s.Celsius, *s.CriticalCelsius)
		}
	}
	for _, f := range got.Filesystems {
		add("mounts", "%s%s", f.Mount, map[bool]string{true: " ro"}[f.ReadOnly])
		if f.Inodes != nil {
			add("inodes", "%s", f.Mount)
		}
		if f.Mount == r.StorageMount() {
			add("storage", "%s %.2f GiB, %.0f%% used", f.Mount, float64(f.TotalBytes)/gib, 100*float64(f.UsedBytes)/float64(f.TotalBytes))
		}
	}
	for _, m := range got.ListedMounts {
		add("listed", "%s=%t", m.Mount, m.Mounted)
	}
	if got.UnderVoltage != nil {
		add("power", "underVoltage=%t", *got.UnderVoltage)
	}
	if got.Throttled != nil {
		add("power", "throttled=%t", *got.Throttled)
	}
	for _, w := range got.Wear {
		text, err := json.Marshal(w)
		must(r.t, err)
		add("wear", "%s", text)
	}
	return facts
}
