package builtin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// space is the size and the free space of a file system, in bytes.
type space struct{ total, free int64 }

func diskSpace(dir string) (space, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return space{}, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return space{total: int64(stat.Blocks) * int64(stat.Bsize), free: int64(stat.Bavail) * int64(stat.Bsize)}, nil //nolint:unconvert // Bsize differs by platform
}

// reserve is what writes leave free. The TSDB panics if it cannot write a chunk of its head,
// and it needs room to open and to compact, which is how it frees space.
func (d space) reserve() int64 { return min(d.total/10, 512<<20) }

var errDiskFull = errors.New("the disk is full")

// checkSpace fails if less than a share of the reserve is free.
func (s *Store) checkSpace(share float64) error {
	disk, err := s.o.diskSpace(s.o.Dir)
	if need := int64(float64(disk.reserve()) * share); err == nil && disk.free < need {
		return fmt.Errorf("%w: free more than %d MiB, enlarge it, or lower --retention-bytes", errDiskFull, disk.reserve()>>20)
	}
	return err
}

// probeDisk checks that the disk has room and takes a write, as it must before the TSDB opens or compacts.
func (s *Store) probeDisk() error {
	if err := s.checkSpace(0.25); err != nil {
		return err
	}
	return errors.Join(s.writeSynced(probeFile, make([]byte, 4096)), os.RemoveAll(filepath.Join(s.o.Dir, probeFile)))
}
