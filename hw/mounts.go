package hw

import (
	"slices"
	"sort"
	"strings"
)

// A mount is one line of mountinfo. gopsutil's list lacks the device number,
// and the flag that a file system gets when errors turn it read-only.
type mount struct {
	device   string // major:minor
	subtree  string // the part of the file system that is mounted
	point    string
	kind     string
	source   string
	readOnly bool // the file system itself, not just this view of it
}

type mountTable []mount

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func parseMounts(mountinfo string) mountTable {
	var table mountTable
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(strings.TrimRight(line, " \r\n"), " - ")
		left, right := strings.Fields(before), strings.Split(after, " ") // the source can be empty
		if len(left) < 6 || len(right) < 3 {
			continue
		}
		m := mount{device: left[2], subtree: left[3], point: left[4], kind: right[0], source: right[1]}
		if strings.Contains(m.point, `\`) {
			m.point = mountEscapes.Replace(m.point)
		}
		for option := range strings.SplitSeq(right[2], ",") {
			m.readOnly = m.readOnly || option == "ro" || option == "emergency_ro"
		}
		table = append(table, m)
	}
	return table
}

// holding returns the mount that a path is on, or the zero mount.
func (t mountTable) holding(path string) mount {
	var best mount
	for _, m := range t {
		if within(path, m.point) && len(m.point) >= len(best.point) { // a later mount covers an earlier one
			best = m
		}
	}
	return best
}

// local returns the mount points of local storage, one for each file system, with / first.
func (t mountTable) local() []string {
	candidates := slices.DeleteFunc(slices.Clone(t), func(m mount) bool { return !m.isStorage() })
	sort.SliceStable(candidates, func(a, b int) bool { return len(candidates[a].point) < len(candidates[b].point) })
	points, seen := []string{"/"}, map[string]bool{t.holding("/").device: true}
	for _, m := range candidates {
		if !seen[m.device] && t.holding(m.point).device == m.device {
			seen[m.device] = true
			points = append(points, m.point)
		}
	}
	return points
}

var (
	imageKinds    = []string{"squashfs", "erofs", "cramfs", "iso9660", "udf"} // always full
	devicelessFS  = []string{"zfs", "ubifs", "jffs2"}
	containerDirs = []string{"/var/lib/docker", "/var/lib/containers", "/var/lib/containerd", "/var/lib/kubelet", "/run/k3s", "/snap"}
)

func (m mount) isStorage() bool {
	for _, dir := range containerDirs {
		if m.point != dir && within(m.point, dir) {
			return false
		}
	}
	if m.subtree != "/" && m.kind != "btrfs" { // a bind mount; btrfs subvolumes look like them
		return false
	}
	onDevice := strings.HasPrefix(m.source, "/dev/") && m.source != "/dev/fuse"
	return onDevice && !slices.Contains(imageKinds, m.kind) || slices.Contains(devicelessFS, m.kind)
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || dir == "/" || rest[0] == '/')
}
