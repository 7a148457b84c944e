// Package digestset is the receiving end of a set of keyed messages that is kept in sync
// by comparing digests: reports on the bridge, assignments on a device.
package digestset

import (
	"iter"
	"maps"
	"slices"

	"github.com/outvane/outvane/topics"
)

// Set holds the latest value of each key, and the digest of the payloads that
// carried them. The zero Set is empty.
type Set[V any] struct {
	entries map[string]entry[V]
	digest  topics.Digest
	// announced is the digest that the set has once the last resend is complete. awaited counts the keys yet to come again.
	announced topics.Digest
	awaited   int
}

type entry[V any] struct {
	value   V
	digest  topics.Digest
	awaited bool // from the start of a resend until the key comes again
}

// Digest equals the sender's when both hold the same set.
func (s *Set[V]) Digest() topics.Digest {
	if s.awaited > 0 {
		return ^s.digest // made to differ: the set holds a value that s.digest does not cover
	}
	return s.digest
}

// Len returns the number of keys.
func (s *Set[V]) Len() int { return len(s.entries) }

// Get returns a key's value.
func (s *Set[V]) Get(key string) (V, bool) {
	e, ok := s.entries[key]
	return e.value, ok
}

// All yields the keys and values, sorted. The caller may remove keys meanwhile.
func (s *Set[V]) All() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		if len(s.entries) == 0 {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(s.entries)) {
			if e, ok := s.entries[key]; ok && !yield(key, e.value) {
				return
			}
		}
	}
}

// Put stores a key's value, and the digest of the payload that carried it.
func (s *Set[V]) Put(key string, value V, payload []byte) {
	s.Remove(key)
	if s.entries == nil {
		s.entries = map[string]entry[V]{}
	}
	e := entry[V]{value: value, digest: topics.DigestOf(payload)}
	s.entries[key] = e
	s.digest ^= e.digest
}

// Remove forgets a key.
func (s *Set[V]) Remove(key string) {
	e := s.entries[key]
	if s.digest ^= e.digest; e.awaited {
		s.awaited--
	}
	delete(s.entries, key)
}

// Refuse adds to the set's digest a payload that is not kept, so that it is not asked for again and again.
func (s *Set[V]) Refuse(payload topics.Digest) { s.digest ^= payload }

// Digests returns each key's digest. It returns nil if the set is empty, or if they do
// not add up to the set's digest: during a resend, or after a refusal.
func (s *Set[V]) Digests() map[string]topics.Digest {
	all, sum := make(map[string]topics.Digest, len(s.entries)), topics.Digest(0)
	for key, e := range s.entries {
		all[key], sum = e.digest, sum^e.digest
	}
	if len(all) == 0 || sum != s.Digest() {
		return nil
	}
	return all
}

// BeginResend starts the digest afresh, and returns the keys that the sender no
// longer has, for the caller to remove. The others keep their values meanwhile.
func (s *Set[V]) BeginResend(index topics.Index) (gone []string) {
	listed := map[string]bool{}
	for _, key := range index.Keys {
		listed[key] = true
	}
	s.digest, s.announced, s.awaited = 0, index.Digest, len(s.entries)
	for key, value := range s.All() {
		s.entries[key] = entry[V]{value: value, awaited: true}
		if !listed[key] {
			gone = append(gone, key)
		}
	}
	return gone
}

// Outdated returns the keys that a completed resend has not updated, for the
// caller to remove. Their newest values were refused.
func (s *Set[V]) Outdated() (keys []string) {
	if s.awaited == 0 || s.digest != s.announced {
		return nil
	}
	for key, e := range s.entries {
		if e.awaited {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Values yields the values in no order, which is cheaper than [Set.All].
func (s *Set[V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, e := range s.entries {
			if !yield(e.value) {
				return
			}
		}
	}
}
