package store

import "cmp"

// Resize changes [Options.MaxBytes], and reports whether it did. It refuses during a write, and refuses a
// smaller size until the records fill at most half of it, so that the change thins nothing.
func (s *Store) Resize(maxBytes int64) bool {
	maxBytes = cmp.Or(maxBytes, defaultMaxBytes)
	if s.writing != nil || maxBytes < s.opts.MaxBytes && (!s.loaded || s.diskBytes.total()+s.memoryBytes > maxBytes/2) {
		return false
	}
	s.opts.MaxBytes, s.opts.memoryBytes = maxBytes, min(maxMemoryBytes, maxBytes)
	return true
}
