package store

import "cmp"

// Resize changes [Options.MaxBytes], unless a write is in progress or the change would thin
// records. It reports whether it has. A smaller size thus waits for the backlog to drain.
func (s *Store) Resize(maxBytes int64) bool {
	maxBytes = cmp.Or(maxBytes, defaultMaxBytes)
	if s.writing != nil || maxBytes < s.opts.MaxBytes && (!s.loaded || s.diskBytes.total()+s.memoryBytes > maxBytes/2) {
		return false
	}
	s.opts.MaxBytes, s.opts.memoryBytes = maxBytes, min(maxMemoryBytes, maxBytes)
	return true
}
