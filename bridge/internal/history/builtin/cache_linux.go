package builtin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// dropCachedLogs evicts the logs from the page cache, so that the next opening reads the disk. After a failed
// fsync, Linux keeps pages that never reached the disk, and their records would be acked as duplicates.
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

// mappedBytes returns how much of the files that the process has mapped is resident.
func mappedBytes() int {
	var size, resident, shared int
	text, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(text), &size, &resident, &shared)
	return shared * os.Getpagesize()
}

// pageOut frees the resident pages of the chosen files under dir, on Linux 5.4 and later. An address range may
// have been remapped since it was listed, so it uses MADV_PAGEOUT: MADV_DONTNEED could discard live data.
func pageOut(dir string, chosen func(path string) bool) {
	dir, _ = filepath.Abs(dir)
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		if _, path, found := strings.Cut(strings.TrimSpace(line), " "+dir+"/"); found && chosen(path) {
			if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err == nil {
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_PAGEOUT)
			}
		}
	}
}
