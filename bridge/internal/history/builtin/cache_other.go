//go:build !linux

package builtin

func (s *Store) dropCachedLogs() {}
