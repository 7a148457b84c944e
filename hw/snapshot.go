package hw

import (
	"cmp"
	"slices"
	"sort"

	"github.com/outvane/outvane/topics"
)

// A snapshot is what one collector, or a whole Read, learns.
type snapshot struct {
	topics.Readings
	inventory      topics.Inventory
	defaultRouteIP string
	interfaces     []netInterface
	found          []namedCollector
	dataMounts     []string // those that may count as storage
	// These are combined with other collectors' readings at the end.
	jetson       jetsonGPU
	voltageAlarm *bool
	upperUnknown bool // the root is an overlay on one of the other file systems
}

// add registers a collector for a piece of hardware.
func (s *snapshot) add(name string, p collector) { s.found = append(s.found, namedCollector{name, p}) }

// merge takes what one collector has read.
func (s *snapshot) merge(from *snapshot) {
	mergeReadings(&s.Readings, &from.Readings)
	mergeInventory(&s.inventory, &from.inventory)
	s.defaultRouteIP = cmp.Or(from.defaultRouteIP, s.defaultRouteIP)
	s.found = join(s.found, from.found)
	s.interfaces, s.dataMounts = join(s.interfaces, from.interfaces), join(s.dataMounts, from.dataMounts)
	s.upperUnknown = s.upperUnknown || from.upperUnknown
	s.jetson.merge(from.jetson)
	s.voltageAlarm = cmp.Or(from.voltageAlarm, s.voltageAlarm)
}

// combineAndSort combines the readings that come from several collectors, and sorts the lists.
func (s *snapshot) combineAndSort() {
	s.applyJetson()
	s.applyVoltageAlarm()
	sortLists(&s.Readings)
	s.dropUpper()
	s.inventory.GPUs = sorted(s.inventory.GPUs, func(g topics.GPUInfo) string { return g.UUID })
}

// join appends, but copies nothing for a list that only one collector fills.
func join[T any](list, more []T) []T {
	if list == nil {
		return slices.Clip(more)
	}
	return append(list, more...)
}

// sorted sorts a list, drops repeated keys and bounds it. Here and elsewhere in this
// package, sort is used since slices would add its whole algorithm to the binary for each type.
func sorted[T any](list []T, key func(T) string) []T {
	for i := 1; i < len(list); i++ {
		if key(list[i-1]) >= key(list[i]) { // most lists come in order, and sorting would allocate
			sort.SliceStable(list, func(a, b int) bool { return key(list[a]) < key(list[b]) })
			list = slices.CompactFunc(list, func(a, b T) bool { return key(a) == key(b) })
			break
		}
	}
	return list[:min(len(list), topics.MaxItems)]
}
