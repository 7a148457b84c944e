package hw

import (
	"slices"
	"sort"

	"github.com/outvane/outvane/topics"
)

// A snapshot is what one Read learns.
type snapshot struct {
	topics.Readings
	inventory      topics.Inventory
	defaultRouteIP string
	found          []namedProbe
}

func (s *snapshot) finish() {
	s.Filesystems = tidy(s.Filesystems, func(f topics.Filesystem) string { return f.Mount })
	s.Disks = tidy(s.Disks, func(d topics.Disk) string { return d.Name })
	s.Networks = tidy(s.Networks, func(n topics.Network) string { return n.Name })
	s.Temperatures = tidy(s.Temperatures, func(t topics.Temperature) string { return t.Sensor })
	s.GPUs = tidy(s.GPUs, func(g topics.GPU) string { return g.UUID })
	s.inventory.GPUs = tidy(s.inventory.GPUs, func(g topics.GPUInfo) string { return g.UUID })
}

// tidy sorts a list, drops repeated keys and bounds it. Here and elsewhere in this
// package, sort is used since slices would add its whole algorithm to the binary for each type.
func tidy[T any](list []T, key func(T) string) []T {
	sort.SliceStable(list, func(a, b int) bool { return key(list[a]) < key(list[b]) })
	list = slices.CompactFunc(list, func(a, b T) bool { return key(a) == key(b) })
	return list[:min(len(list), topics.MaxItems)]
}
