package top

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
)

// order sorts by a score, highest first and absent last, and then by name.
type order struct {
	name  string
	score func(d *monitor.Device, now time.Time) float32
}

var orders = []order{
	{"trouble", severity},
	{"name", func(*monitor.Device, time.Time) float32 { return 0 }},
	{"cpu", func(d *monitor.Device, _ time.Time) float32 { return usage(d).CPU }},
	{"memory", func(d *monitor.Device, _ time.Time) float32 { return usage(d).Memory }},
	{"disk", func(d *monitor.Device, _ time.Time) float32 { return usage(d).Disk }},
	{"temperature", func(d *monitor.Device, _ time.Time) float32 { return usage(d).Celsius }},
	{"gpu", func(d *monitor.Device, _ time.Time) float32 { return usage(d).GPU }},
	{"backlog", func(d *monitor.Device, _ time.Time) float32 { return usage(d).Pending }},
	{"age", func(d *monitor.Device, now time.Time) float32 { return float32(now.Sub(d.LastSeen) / time.Second) }},
}

// Orders returns the names of the orders, the default first.
func Orders() (names []string) {
	for _, o := range orders {
		names = append(names, o.name)
	}
	return names
}

func orderNamed(name string) int { return max(0, slices.Index(Orders(), name)) }

func severity(d *monitor.Device, _ time.Time) float32 {
	switch {
	case d.Status == monitor.Lost:
		return 6
	case d.Status == monitor.NotReady:
		return 5
	case d.Status == monitor.Stopped:
		return 4
	case len(d.Problems) > 0:
		return 3
	case d.Drain.Active():
		return 2
	case d.Status != monitor.Ready:
		return 1
	}
	return 0
}

// filterAndSort returns the devices that match every word of the filter, in order.
func filterAndSort(s monitor.Snapshot, filter string, by int, reversed bool) []*monitor.Device {
	type scored struct {
		*monitor.Device
		score float32
	}
	words := strings.Fields(strings.ToLower(filter))
	found := make([]scored, 0, len(s.Devices))
	for i := range s.Devices {
		d := &s.Devices[i]
		if !slices.ContainsFunc(words, func(word string) bool { return !matches(d, word) }) {
			found = append(found, scored{d, orders[by].score(d, s.Time)})
		}
	}
	slices.SortFunc(found, func(a, b scored) int {
		if reversed && !absent(a.score) && !absent(b.score) {
			a, b = b, a
		}
		return cmp.Or(cmp.Compare(b.score, a.score), strings.Compare(a.Name, b.Name))
	})
	devices := make([]*monitor.Device, len(found))
	for i := range found {
		devices[i] = found[i].Device
	}
	return devices
}

// matches reports whether the device matches a lower-case word: key=value against its labels, any other word against the text columns.
func matches(d *monitor.Device, word string) bool {
	if key, value, isLabel := strings.Cut(word, "="); isLabel {
		if d.State != nil {
			for k, v := range d.State.Labels {
				if strings.EqualFold(k, key) && strings.EqualFold(v, value) {
					return true
				}
			}
		}
		return false
	}
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), word) }
	// The status matches by prefix, so that "ready" does not find NotReady.
	return has(d.Name) || strings.HasPrefix(strings.ToLower(string(d.Status)), word) || has(version(d)) || slices.ContainsFunc(d.Problems, has)
}
