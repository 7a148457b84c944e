package hw

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/topics"
)

// `filesystems` and `listedMounts`, from `mountinfo` and `statfs`.
func init() { register[mountFinder]("mounts", 10*time.Second) }

type mountFinder struct{ own, pid1 mountinfo } // the tables of this process and of PID 1

// read opens only the mount tables. Whatever touches a mount can
// hang, and so belongs in that mount's collector.
func (p *mountFinder) read(h *host, s *snapshot) error {
	own, err := p.own.read(h, "self/mountinfo")
	hostMounts := own
	if h.rootDir != "/" || err != nil {
		if initMounts, initErr := p.pid1.read(h, "1/mountinfo"); initErr == nil {
			hostMounts, err = initMounts, nil
		}
	}
	reported := map[string]bool{}
	report := func(point string, c collector) {
		m := hostMounts.containing(point)
		if s.add("file system "+point, c); m.point != point && point != "/" {
			return
		}
		reported[m.device], reported[hostMounts.backing(m).device] = true, true
		if hostMounts.holdsData(m) {
			s.dataMounts = append(s.dataMounts, clean(point))
		}
	}

	selected := h.selected()
	for _, point := range selected.listedMounts() {
		if point == "/" {
			report(point, newFilesystemCollector(h, hostMounts, point))
		} else if err == nil { // without the table, an unmounted directory would give the root's figures
			report(point, &listedCollector{point: point, mounts: hostMounts})
		}
	}
	if len(selected.mounts) == 0 {
		root := hostMounts.containing("/")
		s.upperUnknown = (root.upper != "" || root.kind == "aufs") && hostMounts.backing(root) == root
		for _, m := range hostMounts.local() {
			if m.point == "/" || !reported[m.device] {
				c := newFilesystemCollector(h, hostMounts, m.point)
				c.optional = m.point != "/"
				report(m.point, c)
			}
		}
	}
	for _, path := range selected.extraMounts {
		s.add("file system of "+path, &extraCollector{path: path, mounts: own, reported: reported})
	}
	return err
}

func (s selection) listedMounts() (points []string) {
	for _, point := range append([]string{s.storageMount}, s.mounts...) {
		if point != "" {
			points = append(points, filepath.Join("/", point))
		}
	}
	return points
}

// A mountinfo is one process's mount table, which is parsed only when it has changed.
type mountinfo struct {
	text, spare []byte
	table       mountTable
}

func (m *mountinfo) read(h *host, name string) (_ mountTable, err error) {
	if m.spare, err = h.files.readAll(h.procPath(name), m.spare); err != nil {
		return nil, err
	}
	if !bytes.Equal(m.spare, m.text) {
		m.text, m.spare = m.spare, m.text
		m.table = parseMounts(string(m.text))
	}
	return m.table, nil
}

type filesystemCollector struct {
	path, mount     string
	readOnly, image bool
	// optional is for a mount that nobody asked for, which may be another user's or gone.
	optional bool

	first *filesystemID // from the first statfs, right after the mount table was read
}

type filesystemID struct {
	kind int64
	id   unix.Fsid
}

func newFilesystemCollector(h *host, mounts mountTable, point string) *filesystemCollector {
	m := mounts.containing(point)
	return &filesystemCollector{
		path: filepath.Join(h.rootDir, point), mount: clean(point), readOnly: m.readOnly || mounts.backing(m).readOnly, image: m.image,
	}
}

// maxInodes is beyond any real count. A file system with no count of inodes, such as erofs, says 2^64 - 1.
const maxInodes = 1 << 53

// read multiplies by the fragment size (f_frsize), as df does. gopsutil uses the preferred
// transfer size (f_bsize), which on virtiofs and FUSE can be 256 times as much.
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
	if id := (filesystemID{int64(st.Type), st.Fsid}); p.first == nil { //nolint:unconvert // it has 32 bits on ARM
		p.first = new(id)
	} else if id != *p.first { // it was unmounted since, and these are the figures of what lies beneath
		return nil
	}
	unit := uint64(cmp.Or(st.Frsize, st.Bsize))
	size := func(fragments uint64) int64 { return toInt64(min(fragments, st.Blocks) * unit) }
	f := topics.Filesystem{
		Mount:          p.mount,
		TotalBytes:     size(st.Blocks),
		UsedBytes:      size(st.Blocks) - size(st.Bfree),
		AvailableBytes: size(st.Bavail),
		ReadOnly:       p.readOnly,
	}
	if st.Files > 0 && st.Files < maxInodes && st.Ffree <= st.Files && !p.image {
		f.Inodes = &topics.Inodes{Total: toInt64(st.Files), Free: toInt64(st.Ffree)}
	}
	s.Filesystems = append(s.Filesystems, f)
	return nil
}

// listedCollector reports a mount that the options name, and whether it is mounted.
type listedCollector struct {
	point  string
	mounts mountTable

	resolved  bool
	automount bool
	mounted   *filesystemCollector
}

func (p *listedCollector) read(h *host, s *snapshot) (err error) {
	if !p.resolved {
		point := p.point
		if _, mounted := p.mounts.at(point); !mounted {
			point = h.resolve(point) // as /home leads to /var/home
		}
		if m, mounted := p.mounts.at(point); mounted && point != "/" {
			p.mounted, p.automount = newFilesystemCollector(h, p.mounts, point), m.kind == "autofs"
			p.mounted.mount = clean(p.point)
		}
		p.resolved = true
	}
	if p.mounted != nil {
		err = p.mounted.read(h, s)
	}
	// statfs triggers an automount, and gives figures only if the mount has succeeded.
	mounted := p.mounted != nil && (!p.automount || len(s.Filesystems) > 0)
	s.ListedMounts = []topics.ListedMount{{Mount: clean(p.point), Mounted: mounted}}
	return err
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
		m := p.mounts.containing(target)
		p.resolved = &filesystemCollector{path: target, mount: clean(cmp.Or(m.point, target)), readOnly: m.readOnly, image: m.image}
		p.duplicate = p.reported[m.device] || p.reported[p.mounts.backing(m).device]
	}
	if p.duplicate {
		return nil
	}
	return p.resolved.read(h, s)
}

// dropUpper leaves out the file system that an overlay root writes to, where it was moved and so the mount table
// does not identify it. It is recognised by having the same size and use as the root.
func (s *snapshot) dropUpper() {
	if !s.upperUnknown || len(s.Filesystems) == 0 || s.Filesystems[0].Mount != "/" {
		return
	}
	root := s.Filesystems[0]
	if i := slices.IndexFunc(s.Filesystems[1:], func(f topics.Filesystem) bool {
		apart := max(f.UsedBytes-root.UsedBytes, root.UsedBytes-f.UsedBytes) // they are read one after the other
		return f.TotalBytes == root.TotalBytes && apart <= root.TotalBytes/100 && !slices.Contains(s.ListedMounts, topics.ListedMount{Mount: f.Mount, Mounted: true})
	}); i >= 0 {
		s.Filesystems[0].ReadOnly = root.ReadOnly || s.Filesystems[i+1].ReadOnly
		s.Filesystems = slices.Delete(s.Filesystems, i+1, i+2)
	}
}
