package boltfile

import (
	"os"

	"golang.org/x/sys/unix"
)

func punchHole(file *os.File, offset, length int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length)
}

// syncData leaves out the file's times, which would cost a write of their own.
func syncData(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }

// dropCache keeps a write to one page. The kernel caches read-ahead data in larger units, and writes a whole unit back if any of it is dirty.
func dropCache(file *os.File) { _ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) }
