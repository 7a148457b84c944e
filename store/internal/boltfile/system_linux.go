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

// dropCache keeps a write at one page. What has been read ahead is cached in larger units, which get dirty as a whole.
func dropCache(file *os.File) { _ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) }
