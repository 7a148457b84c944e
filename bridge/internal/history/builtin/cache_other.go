//go:build !linux

package builtin

func (s *Store) dropCachedLogs() {}

func mappedBytes() int { return 0 }

func pageOut(string, func(string) bool) {}
