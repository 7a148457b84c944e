package hw

import (
	"cmp"
	"path/filepath"
	"strings"
)

// A labelledDrive has the name that samples give it.
type labelledDrive struct {
	drive
	label string
}

// labelledDrives labels each drive with the kernel's name. But several drives of one family can swap those names at a
// boot, so they are labelled by serial number or bus address, and stay so even when only one is left.
func labelledDrives(h *host) (list []labelledDrive) {
	all := drives(h)
	ids, uses := make([][]string, len(all)), map[string]int{}
	for _, d := range all {
		uses[driveFamily(d.Name)]++
	}
	for i, d := range all {
		family := driveFamily(d.Name)
		if uses[family] > 1 && family != "" {
			h.severalDrives.Store(family, true)
		}
		if _, several := h.severalDrives.Load(family); several {
			ids[i] = driveIDs(d, family)
		}
		for _, id := range ids[i] {
			uses[id]++
		}
	}
	for i, d := range all {
		label := ""
		for _, id := range ids[i] {
			if uses[id] == 1 {
				label = cmp.Or(label, id)
			}
		}
		list = append(list, labelledDrive{d, cmp.Or(label, d.Name)})
	}
	return list
}

// driveIDs returns names for a drive that survive a reboot, the best first. USB disks seldom give a serial number, and cheap ones share theirs.
func driveIDs(d drive, family string) (ids []string) {
	if d.SerialNumber != "" {
		ids = append(ids, clean(family+"@"+d.SerialNumber))
	}
	if family == "nvme" && d.SerialNumber != "" { // its namespaces have one serial number
		ids = append(ids, clean(ids[0]+"-"+d.Name[strings.LastIndexByte(d.Name, 'n'):]))
	}
	if device, err := filepath.EvalSymlinks(d.dir + "/device"); err == nil && family == "sd" {
		ids = append(ids, family+"@"+busAddress(device))
	}
	return ids
}

// driveFamily returns "" for a virtual machine's disk.
func driveFamily(name string) string {
	for _, family := range []string{"mmcblk", "nvme", "sd"} {
		if strings.HasPrefix(name, family) {
			return family
		}
	}
	return ""
}
