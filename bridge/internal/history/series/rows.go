package series

import (
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// part finds something that a sample has at most one of.
func part[T any](find func(*topics.Sample) *T) func(history.Record) []row[*T] {
	return func(r history.Record) []row[*T] {
		if r.Sample == nil || find(r.Sample) == nil {
			return nil
		}
		return []row[*T]{{item: find(r.Sample)}}
	}
}

// list finds things of a sample that have a name each.
func list[T any](find func(*topics.Sample) []T, name func(T) string) func(history.Record) []row[T] {
	return func(r history.Record) (rows []row[T]) {
		if r.Sample == nil {
			return nil
		}
		names := namer{}
		for _, item := range find(r.Sample) {
			rows = append(rows, row[T]{item: item, labels: []string{names.name(name(item))}})
		}
		return rows
	}
}

// entries finds a map of a sample, and labels its values with their keys.
func entries[K ~string, V any](find func(*topics.Sample) map[K]V) func(history.Record) []row[V] {
	return func(r history.Record) []row[V] {
		if r.Sample == nil {
			return nil
		}
		return keyed(find(r.Sample))
	}
}

// keyed puts each key after the given label values.
func keyed[K ~string, V any](values map[K]V, labels ...string) (rows []row[V]) {
	names := namer{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		rows = append(rows, row[V]{item: values[key], labels: append(slices.Clip(labels), names.name(string(key)))})
	}
	return rows
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

var gpus = list(func(s *topics.Sample) []topics.GPU { return s.GPUs }, func(g topics.GPU) string { return g.UUID })

func throttleReasons(r history.Record) (rows []row[bool]) {
	for _, gpu := range gpus(r) {
		rows = append(rows, keyed(setOf(gpu.item.ThrottleReasons), gpu.labels...)...)
	}
	return rows
}

// drops starts each known reason at zero, or increase() would miss its first drops.
func drops(s *topics.Sample) map[topics.DropReason]uint64 {
	counts := map[topics.DropReason]uint64{
		topics.DropBufferFull: 0, topics.DropDiskFailed: 0, topics.DropDamaged: 0,
		topics.DropClock: 0, topics.DropTooLarge: 0, topics.DropRejected: 0,
	}
	maps.Copy(counts, s.Buffer.DroppedBy)
	return counts
}

// judged says, for each built-in condition, whether a sample has a reading to judge it by.
var judged = map[string]func(*topics.Sample) bool{
	topics.Ready: always, topics.ClockUnsynchronized: always, topics.BufferPressure: always,
	topics.CertificateExpiring: always, topics.HistoryRefused: always,

	topics.MemoryPressure:     func(s *topics.Sample) bool { return s.Memory != nil },
	topics.PIDPressure:        func(s *topics.Sample) bool { return s.PIDs != nil },
	topics.DiskPressure:       func(s *topics.Sample) bool { return len(s.Filesystems) > 0 },
	topics.ReadOnlyFilesystem: func(s *topics.Sample) bool { return len(s.Filesystems) > 0 },
	topics.UnderVoltage:       func(s *topics.Sample) bool { return s.UnderVoltage != nil },
	topics.GPUFault:           func(s *topics.Sample) bool { return len(s.GPUs) > 0 },
	topics.ThermalPressure: func(s *topics.Sample) bool {
		return len(s.Temperatures) > 0 || s.Throttled != nil ||
			slices.ContainsFunc(s.GPUs, func(g topics.GPU) bool { return g.Celsius != nil || len(g.ThrottleReasons) > 0 })
	},
}

func always(*topics.Sample) bool { return true }

// conditions makes up for a sample listing only the true ones. A built-in one that
// is not listed is 0, if it could be judged. Any other gets its 0 from the event that
// ends it, a millisecond late, since a sample of that same millisecond may still list it.
func conditions(r history.Record) []row[bool] {
	if r.Sample != nil {
		status := setOf(r.Sample.Conditions)
		for name, hasReading := range judged {
			if !status[name] && hasReading(r.Sample) && !slices.Contains(r.Sample.UnknownConditions, name) {
				status[name] = false
			}
		}
		return keyed(status)
	}
	c := r.Event.Condition
	if c == nil || c.Status || judged[c.Type] != nil {
		return nil
	}
	return []row[bool]{{item: false, labels: []string{namer{}.name(c.Type)}, delay: time.Millisecond}}
}

// events labels an event with all that it says but its message, which would make
// a new series of almost every event.
func events(r history.Record) []row[*topics.Event] {
	if r.Event == nil {
		return nil
	}
	labels := []string{namer{}.name(string(r.Event.Type))}
	if c := r.Event.Condition; c != nil {
		labels = append(labels, labelValue(c.Type), c.Value(), labelValue(c.Reason))
	}
	return []row[*topics.Event]{{item: r.Event, labels: labels}}
}
