package hw

import (
	"cmp"
	"slices"

	"github.com/outvane/outvane/topics"
)

// StorageMount returns the file system that counts as the device's storage:
// [Options.StorageMount], else the largest writable one of the latest Read, else /.
func (r *Reader) StorageMount() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.host.StorageMount, r.storage.Mount, "/")
}

// chooseStorage keeps the chosen file system while it is mounted, even if it hangs or turns read-only, until
// another is a tenth larger. The margin is there because the sizes of ZFS's datasets change with their use.
func chooseStorage(chosen topics.Filesystem, s *snapshot) topics.Filesystem {
	if !slices.Contains(s.dataMounts, chosen.Mount) {
		chosen = topics.Filesystem{}
	}
	var largest topics.Filesystem
	for _, f := range s.Filesystems {
		if f.Mount == chosen.Mount {
			chosen = f
		}
		if !f.ReadOnly && f.TotalBytes > largest.TotalBytes && slices.Contains(s.dataMounts, f.Mount) {
			largest = f
		}
	}
	if largest.TotalBytes-chosen.TotalBytes > chosen.TotalBytes/10 {
		return largest
	}
	return chosen
}
