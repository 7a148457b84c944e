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
		names := uniqueNames{}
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
	names := uniqueNames{}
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

var wholeSample = part(func(s *topics.Sample) *topics.Sample { return s })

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

func always(*topics.Sample) bool { return true }

// conditions adds the zeros, since a sample lists only the true ones. A built-in one that
// is not listed is 0, if it could be evaluated. Any other gets its 0 from the event that
// ends it, a millisecond late, since a sample of that same millisecond may still list it.
func conditions(r history.Record) []row[bool] {
	if r.Sample != nil {
		status := setOf(r.Sample.Conditions)
		for name, hasReading := range builtin {
			if !status[name] && hasReading(r.Sample) && !slices.Contains(r.Sample.UnknownConditions, name) {
				status[name] = false
			}
		}
		return keyed(status)
	}
	c := r.Event.Condition
	if c == nil || c.Status || builtin[c.Type] != nil {
		return nil
	}
	return []row[bool]{{item: false, labels: []string{uniqueNames{}.name(c.Type)}, delay: time.Millisecond}}
}

// events labels an event with all that it says but its message, which would make
// a new series of almost every event.
func events(r history.Record) []row[*topics.Event] {
	if r.Event == nil {
		return nil
	}
	labels := []string{uniqueNames{}.name(string(r.Event.Type))}
	if c := r.Event.Condition; c != nil {
		labels = append(labels, labelValue(c.Type), c.Value(), labelValue(c.Reason))
	} else if cause := r.Event.Cause(); cause != "" {
		labels = append(labels, "", "", labelValue(cause))
	}
	return []row[*topics.Event]{{item: r.Event, labels: labels}}
}
