package hw

import (
	"cmp"
	"path/filepath"
	"slices"
	"sort"
	"strings"
)

// A chip is one entry of /sys/class/hwmon.
type chip struct {
	dir    string // of its inputs
	device string // the symlink to its device
	path   string // the symlink's target, if the driver has several chips
	driver string
	name   string
}

func hwmonChips(h *host, dirs []string) (chips []chip) {
	for _, dir := range dirs {
		c := chip{dir: dir, device: dir + "/device", driver: h.files.text(dir + "/name")}
		if c.driver == "" { // older drivers keep their files one level down
			c.dir, c.driver = c.device, cmp.Or(h.files.text(c.device+"/name"), "hwmon")
		}
		c.name = c.driver
		chips = append(chips, c)
	}
	return chips
}

// nameChips tells the chips of one driver apart by their devices, as in nvme@S64DNX0R1234, since hwmon's numbers change
// from boot to boot. several remembers the drivers that have had more than one chip: they keep such names when only one is left.
func nameChips(h *host, chips []chip, several map[string]bool) []chip {
	seen := map[string]bool{}
	for _, c := range chips {
		several[c.driver], seen[c.driver] = several[c.driver] || seen[c.driver], true
	}
	for i := range chips {
		c := &chips[i]
		if !several[c.driver] {
			continue
		}
		if device, err := filepath.EvalSymlinks(c.device); err == nil {
			c.path, c.name = device, c.driver+"@"+cmp.Or(driveSerial(h, device), busAddress(device))
		}
	}
	// Chips that still share a name, such as those behind one I2C multiplexer, are numbered in the order of their paths.
	sort.SliceStable(chips, func(a, b int) bool { return chips[a].path < chips[b].path })
	names := uniqueNames{}
	for i := range chips {
		chips[i].name = names.claim(chips[i].name)
	}
	return chips
}

// The parts of a device's path that the kernel numbers in order of discovery, so that they can change at a boot.
var unstablePathParts = []string{"nvme", "nvme[0-9]*", "i2c-[0-9]*", "host[0-9]*", "target[0-9]*", "*:*:*:*", "ieee80211", "phy[0-9]*"}

// busAddress returns the last part of a device's path that depends only on the wiring.
func busAddress(device string) string {
	parts, onI2C := strings.Split(device, "/"), ""
	for i, part := range slices.Backward(parts) {
		if _, address, ok := strings.Cut(part, "-00"); ok && i > 0 && strings.HasPrefix(parts[i-1], "i2c-") {
			onI2C = cmp.Or(onI2C, "-"+address) // 3-0048 is address 48 on bus 3, whose number can change
		} else if !matchesAny(unstablePathParts, part) {
			return clean(part + onI2C)
		}
	}
	return ""
}
