package series

import (
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// part returns a finder for something that a sample has at most one of.
func part[T any](find func(*topics.Sample) *T) finder[*T] {
	return func(r history.Record, out rows[*T]) {
		if r.Sample != nil && find(r.Sample) != nil {
			out.add(find(r.Sample))
		}
	}
}

// list returns a finder for a list in a sample. Each item is a row, labelled with its name.
func list[T any](find func(*topics.Sample) []T, name func(T) string) finder[T] {
	return within(find, name, func(out rows[T], item T, name string) { out.add(item, name) })
}

// within is like [list], but add makes the rows for each item.
func within[T, R any](find func(*topics.Sample) []T, name func(T) string, add func(out rows[R], item T, name string)) finder[R] {
	return func(r history.Record, out rows[R]) {
		if r.Sample == nil {
			return
		}
		names := uniqueNames{}
		for _, item := range find(r.Sample) {
			add(out, item, names.name(name(item)))
		}
	}
}

// entries returns a finder for a map in a sample. Each value is a row, labelled with its key.
func entries[K ~string, V any](find func(*topics.Sample) map[K]V) finder[V] {
	return func(r history.Record, out rows[V]) {
		if r.Sample != nil {
			keyed(out.buffer, find(r.Sample), func(key string, value V) { out.add(value, key) })
		}
	}
}

// keyed visits a map in the order of its keys, with each key made a valid and unique label value.
func keyed[K ~string, V any](b *Buffer, values map[K]V, visit func(string, V)) {
	b.keys = b.keys[:0]
	for key := range values {
		b.keys = append(b.keys, string(key))
	}
	slices.Sort(b.keys)
	clear(b.names)
	for _, key := range b.keys {
		visit(b.names.name(key), values[K(key)])
	}
}

// setOf returns the names as a set, which is valid until the next call.
func (b *Buffer) setOf(names []string) map[string]bool {
	clear(b.flags)
	for _, name := range names {
		b.flags[name] = true
	}
	return b.flags
}

var wholeSample = part(func(s *topics.Sample) *topics.Sample { return s })

func gpusOf(s *topics.Sample) []topics.GPU { return s.GPUs }
func gpuName(g topics.GPU) string          { return g.UUID }

var throttleReasons = within(gpusOf, gpuName, func(out rows[bool], g topics.GPU, name string) {
	keyed(out.buffer, out.buffer.setOf(g.ThrottleReasons), func(reason string, set bool) { out.add(set, name, reason) })
})

// noDrops starts each known reason at zero, or increase() would miss its first drops.
var noDrops = map[topics.DropReason]uint64{
	topics.DropBufferFull: 0, topics.DropDiskFailed: 0, topics.DropDamaged: 0,
	topics.DropClock: 0, topics.DropTooLarge: 0, topics.DropRejected: 0,
}

func drops(s *topics.Sample) map[topics.DropReason]uint64 {
	if len(s.Buffer.DroppedBy) == 0 {
		return noDrops
	}
	counts := maps.Clone(noDrops)
	maps.Copy(counts, s.Buffer.DroppedBy)
	return counts
}

func always(*topics.Sample) bool { return true }

// conditions adds a row for each condition, and must supply the zeros, since a sample lists only the true ones. A built-in
// condition that is not listed is 0, if it could be evaluated. Any other condition gets its 0 from the event that
// ends it, a millisecond late, since a sample of that same millisecond may still list it.
func conditions(r history.Record, out rows[bool]) {
	if r.Sample == nil {
		if c := r.Event.Condition; c != nil && !c.Status && builtin[c.Type] == nil {
			out.addAfter(time.Millisecond, false, uniqueNames{}.name(c.Type))
		}
		return
	}
	status := out.buffer.setOf(r.Sample.Conditions)
	for name, hasReading := range builtin {
		if !status[name] && hasReading(r.Sample) && !slices.Contains(r.Sample.UnknownConditions, name) {
			status[name] = false
		}
	}
	keyed(out.buffer, status, func(name string, set bool) { out.add(set, name) })
}

func unknownConditions(r history.Record, out rows[bool]) {
	if r.Sample != nil {
		keyed(out.buffer, out.buffer.setOf(r.Sample.UnknownConditions), func(name string, set bool) { out.add(set, name) })
	}
}

// events labels an event with all that it says but its message, which would make
// a new series of almost every event.
func events(r history.Record, out rows[*topics.Event]) {
	if r.Event == nil {
		return
	}
	name := uniqueNames{}.name(string(r.Event.Type))
	if c := r.Event.Condition; c != nil {
		out.add(r.Event, name, labelValue(c.Type), c.Value(), labelValue(c.Reason))
	} else {
		out.add(r.Event, name, "", "", labelValue(r.Event.Cause()))
	}
}
