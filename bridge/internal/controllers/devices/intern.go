package devices

import (
	"hash/maphash"
	"maps"
	"slices"
)

// interned holds the last value seen with each hash, so it never grows. Package unique
// would not do: it takes no maps, and forgets a value once no handle to it is kept.
type interned[V any] [1024]V

var seed = maphash.MakeSeed()

// get returns an earlier value that equals this one, if it has one.
func (t *interned[V]) get(value V, hash uint64, equal func(a, b V) bool) V {
	slot := &t[hash%uint64(len(t))]
	if !equal(*slot, value) {
		*slot = value
	}
	return *slot
}

func internText(t *interned[string], text string) string {
	return t.get(text, maphash.String(seed, text), func(a, b string) bool { return a == b })
}

func internList(t *interned[[]string], list []string) []string {
	if len(list) == 0 {
		return list
	}
	var hash uint64
	for _, text := range list {
		hash += maphash.String(seed, text)
	}
	return t.get(slices.Clip(list), hash, slices.Equal)
}

func internMap[K, V comparable](t *interned[map[K]V], m map[K]V) map[K]V {
	if len(m) == 0 {
		return m
	}
	type entry struct {
		key   K
		value V
	}
	var hash uint64
	for key, value := range m {
		hash += maphash.Comparable(seed, entry{key, value})
	}
	return t.get(m, hash, maps.Equal)
}
