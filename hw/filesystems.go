package hw

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/topics"
)

// `filesystems`, from `mountinfo` and `statfs`.
func init() { register[mountFinder]("mounts", 10*time.Second) }

type mountFinder struct{}

// read opens only the mount tables. Whatever touches a mount can
// hang, and so belongs in that mount's collector.
func (mountFinder) read(h *host, s *snapshot) error {
	own, err := h.mountTable("self")
	hosts := own
	if h.rootDir != "/" || err != nil {
		if inits, initErr := h.mountTable("1"); initErr == nil {
			hosts, err = inits, nil
		}
	}
	points, discovered := h.Mounts, len(h.Mounts) == 0
	if discovered {
		points = hosts.local()
	}

	reported := map[string]bool{}
	for _, point := range points {
		point = filepath.Join("/", point)
		m := hosts.holding(point)
		reported[m.device] = true
		s.add("file system "+point, &filesystemCollector{
			path: filepath.Join(h.rootDir, point), mount: clean(point), readOnly: m.readOnly, optional: discovered && point != "/",
		})
	}
	for _, path := range h.ExtraMounts {
		s.add("file system of "+path, &extraCollector{path: path, mounts: own, reported: reported})
	}
	return err
}

func (h *host) mountTable(pid string) (mountTable, error) {
	data, err := os.ReadFile(h.proc(pid + "/mountinfo"))
	return parseMounts(string(data)), err
}

type filesystemCollector struct {
	path, mount string
	readOnly    bool
	// optional is for a mount that nobody asked for, which may be another user's or gone.
	optional bool
}

// read counts in fragments, as df does. gopsutil counts in the size
// that suits a transfer, which on virtiofs and FUSE can be 256 times as much.
func (p *filesystemCollector) read(h *host, s *snapshot) error {
	var st unix.Statfs_t
	switch err := h.statfs(p.path, &st); {
	case p.optional && (errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)):
		return nil
	case err != nil:
		return fmt.Errorf("statfs %s: %w", p.path, err)
	case st.Blocks == 0: // such as /proc
		return nil
	}
	unit := uint64(cmp.Or(st.Frsize, st.Bsize))
	size := func(fragments uint64) int64 { return signed(min(fragments, st.Blocks) * unit) }
	f := topics.Filesystem{
		Mount:          p.mount,
		TotalBytes:     size(st.Blocks),
		UsedBytes:      size(st.Blocks - st.Bfree),
		AvailableBytes: size(st.Bavail),
		ReadOnly:       p.readOnly,
	}
	if st.Files > 0 && st.Ffree <= st.Files {
		f.Inodes = &topics.Inodes{Total: signed(st.Files), Free: signed(st.Ffree)}
	}
	s.Filesystems = append(s.Filesystems, f)
	return nil
}

// extraCollector reports the file system that holds path, unless its device is already reported.
type extraCollector struct {
	path     string
	mounts   mountTable
	reported map[string]bool

	resolved  *filesystemCollector
	duplicate bool
}

func (p *extraCollector) read(h *host, s *snapshot) error {
	if p.resolved == nil {
		target, err := filepath.Abs(p.path)
		if err == nil {
			target, err = filepath.EvalSymlinks(target)
		}
		if err != nil {
			return err
		}
		m := p.mounts.holding(target)
		p.resolved = &filesystemCollector{path: target, mount: clean(cmp.Or(m.point, target)), readOnly: m.readOnly}
		p.duplicate = p.reported[m.device]
	}
	if p.duplicate {
		return nil
	}
	return p.resolved.read(h, s)
}
