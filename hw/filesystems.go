package hw

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/topics"
)

// findFilesystems reads only the mount tables. Whatever touches a mount can
// hang, and so belongs in that mount's probe.
func findFilesystems(h *host) ([]namedProbe, error) {
	own, err := h.mountTable("self")
	hosts := own
	if h.Root != "/" || err != nil {
		if inits, initErr := h.mountTable("1"); initErr == nil {
			hosts, err = inits, nil
		}
	}
	points, discovered := h.Mounts, len(h.Mounts) == 0
	if discovered {
		points = hosts.local()
	}

	var found []namedProbe
	reported := map[string]bool{}
	for _, point := range points {
		point = filepath.Join("/", point)
		m := hosts.holding(point)
		reported[m.device] = true
		p := filesystemProbe(h, filepath.Join(h.Root, point), point, m.readOnly)
		if discovered && point != "/" {
			p = unlessOutOfReach(p)
		}
		found = append(found, namedProbe{"file system " + point, p})
	}
	for _, path := range h.ExtraMounts {
		found = append(found, namedProbe{"file system of " + path, extraProbe(h, path, own, reported)})
	}
	return found, err
}

func (h *host) mountTable(pid string) (mountTable, error) {
	data, err := os.ReadFile(h.proc(pid + "/mountinfo"))
	return parseMounts(string(data)), err
}

// filesystemProbe counts in fragments, as df does. gopsutil counts in the size
// that suits a transfer, which on virtiofs and FUSE can be 256 times as much.
func filesystemProbe(h *host, path, name string, readOnly bool) probe {
	name = clean(name)
	return func() (result, error) {
		var st unix.Statfs_t
		if err := h.statfs(path, &st); err != nil {
			return nil, fmt.Errorf("statfs %s: %w", path, err)
		}
		if st.Blocks == 0 { // such as /proc
			return nil, nil
		}
		unit := uint64(cmp.Or(st.Frsize, st.Bsize))
		size := func(fragments uint64) int64 { return signed(min(fragments, st.Blocks) * unit) }
		f := topics.Filesystem{
			Mount:          name,
			TotalBytes:     size(st.Blocks),
			UsedBytes:      size(st.Blocks - st.Bfree),
			AvailableBytes: size(st.Bavail),
			ReadOnly:       readOnly,
		}
		if st.Files > 0 && st.Ffree <= st.Files {
			f.Inodes = &topics.Inodes{Total: signed(st.Files), Free: signed(st.Ffree)}
		}
		return func(s *snapshot) { s.Filesystems = append(s.Filesystems, f) }, nil
	}
}

// unlessOutOfReach is for mounts that nobody asked for, which may be another user's or gone.
func unlessOutOfReach(p probe) probe {
	return func() (result, error) {
		r, err := p()
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return r, err
	}
}

// extraProbe reports the file system that holds path, unless its device is already reported.
func extraProbe(h *host, path string, own mountTable, reported map[string]bool) probe {
	var resolved probe
	return func() (result, error) {
		if resolved == nil {
			target, err := filepath.Abs(path)
			if err == nil {
				target, err = filepath.EvalSymlinks(target)
			}
			if err != nil {
				return nil, err
			}
			m := own.holding(target)
			resolved = filesystemProbe(h, target, cmp.Or(m.point, target), m.readOnly)
			if reported[m.device] {
				resolved = func() (result, error) { return nil, nil }
			}
		}
		return resolved()
	}
}
