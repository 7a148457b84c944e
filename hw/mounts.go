package hw

import (
	"path"
	"slices"
	"sort"
	"strings"
)

// A mount is one line of mountinfo. gopsutil's list lacks the device number, an overlay's
// upper directory, and the flag that a file system gets when errors turn it read-only.
type mount struct {
	device   string // major:minor
	subtree  string // the part of the file system that is mounted
	point    string
	kind     string
	source   string
	upper    string // where an overlay writes
	image    bool   // nothing can be written to it, so it is always full
	readOnly bool   // the file system itself, not just this view of it
}

type mountTable []mount

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func unescapeMount(text string) string {
	if strings.Contains(text, `\`) {
		return mountEscapes.Replace(text)
	}
	return text
}

func parseMounts(mountinfo string) mountTable {
	var table mountTable
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(strings.TrimRight(line, " \r\n"), " - ")
		left, right := strings.Fields(before), strings.Split(after, " ") // the source can be empty
		if len(left) < 6 || len(right) < 3 {
			continue
		}
		m := mount{device: left[2], subtree: unescapeMount(left[3]), point: unescapeMount(left[4]), kind: right[0], source: right[1]}
		for option := range strings.SplitSeq(right[2], ",") {
			m.readOnly = m.readOnly || option == "ro" || option == "emergency_ro"
			if dir, ok := strings.CutPrefix(option, "upperdir="); ok {
				m.upper = unescapeMount(dir)
			}
		}
		// An overlay of only lower layers is an image too, as composefs is.
		m.image = slices.Contains(imageKinds, m.kind) || m.upper == "" && strings.Contains(right[2], "lowerdir")
		m.readOnly = m.readOnly || m.image
		table = append(table, m)
	}
	return table
}

// containing returns the mount that a path is on, or the zero mount.
func (t mountTable) containing(path string) mount {
	var best mount
	for _, m := range t {
		if within(path, m.point) && len(m.point) >= len(best.point) { // a later mount covers an earlier one
			best = m
		}
	}
	return best
}

// at returns what is mounted on a directory. A directory that is only bound
// onto itself, as systemd does to make it read-only, has nothing mounted on it.
func (t mountTable) at(point string) (m mount, mounted bool) {
	if m = t.containing(point); m.point != point || point == "/" {
		return m, point == "/"
	}
	parent := t.containing(path.Dir(point))
	return m, m.device != parent.device || m.subtree != path.Join(parent.subtree, strings.TrimPrefix(point, parent.point))
}

// backing returns the file system that takes a mount's writes: an overlay's upper one if it is in the table, else the mount itself.
func (t mountTable) backing(m mount) mount {
	if m.upper == "" {
		return m
	}
	// upper is a path from when the overlay was mounted. For an overlay root, it is in the old root, which the overlay may hide.
	if upper := t.containing(m.upper); upper.point != "" && upper.kind != "overlay" {
		return upper
	}
	return m
}

// local returns the mounts of local storage, one for each file system, with / first.
func (t mountTable) local() []mount {
	var candidates []mount
	for _, m := range t {
		if m.onDisk() && !m.ofContainer() {
			candidates = append(candidates, m)
		}
	}
	sort.SliceStable(candidates, func(a, b int) bool {
		x, y := candidates[a], candidates[b]
		if x.isBind() != y.isBind() {
			return y.isBind()
		}
		return len(x.point) < len(y.point)
	})
	root := t.containing("/")
	root.point = "/" // a chroot has no line for it
	mounts, seen := []mount{root}, map[string]bool{t.backing(root).device: true}
	for _, m := range candidates {
		if !seen[m.device] && t.containing(m.point).device == m.device {
			seen[m.device] = true
			mounts = append(mounts, m)
		}
	}
	return mounts
}

var imageKinds = []string{"squashfs", "erofs", "cramfs", "romfs", "iso9660", "composefs", "fuse.squashfuse", "fuse.snapfuse"}

func (m mount) onDisk() bool {
	switch m.kind {
	case "zfs":
		return !strings.Contains(m.source, "@") // a snapshot
	case "ubifs", "jffs2", "yaffs2":
		return true
	case "tmpfs", "ramfs", "devtmpfs": // an fstab may give them any source, such as /dev/shm
		return false
	}
	return strings.HasPrefix(m.source, "/dev/") && m.source != "/dev/fuse" && m.kind != "udf" && !m.image
}

// isBind reports whether only a directory of the file system is mounted. A btrfs subvolume looks the same.
func (m mount) isBind() bool { return m.subtree != "/" }

// What the paths of containers' roots and pods' volumes contain, wherever a distribution keeps them.
var containerPaths = []string{
	"/kubelet/pods/", "/kubelet/plugins/", "/volumes/kubernetes.io~", "/volume-subpaths/", "/plugins/kubernetes.io/",
	"/io.containerd.", "/var/lib/containerd/", "/run/containerd/", "/run/k3s/", "/run/k0s/", "/var/lib/kubelet/",
	"/var/lib/containers/", "/containers/storage/", "/var/lib/docker/", "docker/overlay2/", "docker/zfs/", "docker/btrfs/",
	"docker/devicemapper/", "/storage-pools/*/containers/",
}

// The files that a runtime binds from the host's disk into each container.
var containerFiles = []string{"/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/dev/termination-log"}

// Where a runtime keeps all its images or volumes, which often has a disk of its own.
var containerStores = []string{
	"/var/lib/containers/storage", "/var/lib/containers/storage/overlay", "/var/lib/containers/storage/volumes",
	"/var/lib/docker/overlay2", "/var/lib/docker/volumes", "/var/lib/docker/containers",
	"/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs", "/var/lib/kubelet/pods",
}

func (m mount) ofContainer() bool {
	if slices.Contains(containerStores, m.point) {
		return false
	}
	return strings.HasPrefix(m.point, "/snap/") || slices.Contains(containerFiles, m.point) || inContainerPath(m.point) || inContainerPath(m.subtree)
}

func inContainerPath(dir string) bool {
	return slices.ContainsFunc(containerPaths, func(pattern string) bool {
		first, then, _ := strings.Cut(pattern, "*")
		_, rest, found := strings.Cut(dir, first)
		return found && strings.Contains(rest, then)
	})
}

// holdsData reports whether programs can keep their data on a mount: it is on a disk, and not the boot loader's.
func (t mountTable) holdsData(m mount) bool {
	b := t.backing(m)
	onDisk := b.onDisk() || m.point == "/" && !slices.Contains([]string{"tmpfs", "ramfs", "rootfs"}, b.kind)
	return onDisk && !strings.HasPrefix(b.source, "/dev/zram") && !within(m.point, "/boot") && !within(m.point, "/efi") && m.point != "/mnt/boot"
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || dir == "/" || rest[0] == '/')
}
