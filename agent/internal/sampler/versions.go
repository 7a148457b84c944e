package sampler

import (
	"slices"

	"golang.org/x/sys/unix"
)

// fileVersions tells from their metadata whether some files need to be read again.
type fileVersions struct {
	seen []fileVersion
	// settled is true once they were the same twice. A file's times are too coarse to show a write just after the first look.
	settled bool
}

// A fileVersion is zero for a file that cannot be looked at.
type fileVersion struct {
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

// mayDiffer is to be called before each reading of the files. An empty path is ignored.
func (v *fileVersions) mayDiffer(paths ...string) bool {
	now := make([]fileVersion, len(paths))
	for i, path := range paths {
		var st unix.Stat_t
		if path != "" && unix.Stat(path, &st) == nil {
			now[i] = fileVersion{uint64(st.Dev), st.Ino, st.Size, st.Ctim} //nolint:unconvert // it has 32 bits on MIPS
		}
	}
	same, settled := slices.Equal(now, v.seen), v.settled
	v.seen, v.settled = now, same
	return !same || !settled
}
