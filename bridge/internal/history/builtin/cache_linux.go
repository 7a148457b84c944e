package builtin

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// dropCachedLogs makes the next opening read the disk. After a failed fsync, Linux
// keeps pages that never got there, and their records would be acked as duplicates.
func (s *Store) dropCachedLogs() {
	for _, name := range logNames {
		segments, _ := os.ReadDir(s.tsdbPath(name))
		for _, segment := range segments {
			if f, err := os.Open(filepath.Join(s.tsdbPath(name), segment.Name())); err == nil {
				_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)
				f.Close()
			}
		}
	}
}
