package store

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

// Get returns a copy of the value of key, or nil if there is none.
func (s *Store) Get(key string) []byte { return bytes.Clone(s.state[key]) }

// All yields the keys that start with prefix, sorted, with copies of their values.
// The loop may call Put and Delete.
func (s *Store) All(prefix string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		var keys []string
		for key := range s.state {
			if strings.HasPrefix(key, prefix) {
				keys = append(keys, key)
			}
		}
		slices.Sort(keys)
		for _, key := range keys {
			if value := s.Get(key); value != nil && !yield(key, value) {
				return
			}
		}
	}
}

// Put sets key to a copy of value. The next commit writes it, unless it is unchanged.
func (s *Store) Put(key string, value []byte) {
	if old, ok := s.state[key]; ok && bytes.Equal(old, value) {
		return
	}
	s.state[key] = append([]byte{}, value...)
	s.dirtyState[key] = struct{}{}
}

// Delete removes key. The next commit removes it from the disk.
func (s *Store) Delete(key string) {
	// A disk that has not been read yet may hold any key.
	if _, ok := s.state[key]; ok || !s.loaded {
		delete(s.state, key)
		s.dirtyState[key] = struct{}{}
	}
}
