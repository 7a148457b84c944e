// Package ledger is the receiving end of a set of keyed messages that is healed
// by digest: reports on the bridge, assignments on a device.
package ledger

import (
	"iter"
	"maps"
	"slices"

	"github.com/outvane/outvane/topics"
)

// Ledger holds the latest value of each key, and the digest of the bytes that
// brought them. The zero Ledger is empty.
type Ledger[V any] struct {
	entries map[string]entry[V]
	digest  topics.Digest
	// The last resend ends at the digest announced, and has yet to bring this many of the keys.
	announced topics.Digest
	awaited   int
}

type entry[V any] struct {
	value   V
	digest  topics.Digest
	awaited bool // from the start of a resend until the key comes again
}

// Digest equals the sender's when both hold the same set.
func (l *Ledger[V]) Digest() topics.Digest {
	if l.awaited > 0 {
		return ^l.digest // it holds a value that the digest does not cover
	}
	return l.digest
}

// Len returns the number of keys.
func (l *Ledger[V]) Len() int { return len(l.entries) }

// Get returns a key's value.
func (l *Ledger[V]) Get(key string) (V, bool) {
	e, ok := l.entries[key]
	return e.value, ok
}

// All yields the keys and values, sorted. The caller may remove keys meanwhile.
func (l *Ledger[V]) All() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		if len(l.entries) == 0 {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(l.entries)) {
			if e, ok := l.entries[key]; ok && !yield(key, e.value) {
				return
			}
		}
	}
}

// Put records the value that payload brought.
func (l *Ledger[V]) Put(key string, value V, payload []byte) {
	l.Remove(key)
	if l.entries == nil {
		l.entries = map[string]entry[V]{}
	}
	e := entry[V]{value: value, digest: topics.DigestOf(payload)}
	l.entries[key] = e
	l.digest ^= e.digest
}

// Remove forgets a key.
func (l *Ledger[V]) Remove(key string) {
	e := l.entries[key]
	if l.digest ^= e.digest; e.awaited {
		l.awaited--
	}
	delete(l.entries, key)
}

// Refuse counts a payload that is not kept, so that it is not asked for again and again.
func (l *Ledger[V]) Refuse(payload []byte) { l.digest ^= topics.DigestOf(payload) }

// BeginResend starts the digest afresh, and returns the keys that the sender no
// longer has, for the caller to remove. The others keep their values meanwhile.
func (l *Ledger[V]) BeginResend(index topics.Index) (gone []string) {
	listed := map[string]bool{}
	for _, key := range index.Keys {
		listed[key] = true
	}
	l.digest, l.announced, l.awaited = 0, index.Digest, len(l.entries)
	for key, value := range l.All() {
		l.entries[key] = entry[V]{value: value, awaited: true}
		if !listed[key] {
			gone = append(gone, key)
		}
	}
	return gone
}

// Outdated returns the keys that a resend has ended without bringing, for the
// caller to remove. Their newest values were refused.
func (l *Ledger[V]) Outdated() (keys []string) {
	if l.awaited == 0 || l.digest != l.announced {
		return nil
	}
	for key, e := range l.entries {
		if e.awaited {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Values yields the values in no order, which is cheaper than [Ledger.All].
func (l *Ledger[V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, e := range l.entries {
			if !yield(e.value) {
				return
			}
		}
	}
}
