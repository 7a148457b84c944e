package hw

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/outvane/outvane/topics"
)

// A drive is a physical disk.
type drive struct {
	dir string // in /sys/block
	topics.DiskInfo
}

// drives reads only what the kernel cached when it found each drive, so it wakes none.
// gopsutil goes by udev's database, which many devices lack, and has no firmware or size.
func drives(h *host) (list []drive) {
	for _, dir := range entries(h.sysPath("block"), "sd*", "hd*", "vd*", "xvd*", "nvme*", "mmcblk*") {
		name, device := filepath.Base(dir), dir+"/device"
		// A pod's iSCSI volume comes and goes.
		if target, _ := os.Readlink(dir); virtualDisk([]byte(name)) || strings.Contains(target, "/session") {
			continue
		}
		sectors, _ := strconv.ParseInt(h.files.text(dir+"/size"), 10, 44) // so that JSON holds the bytes exactly
		if sectors <= 0 || h.files.text(dir+"/hidden") == "1" {           // an empty slot, or a second path to an NVMe drive
			continue
		}
		list = append(list, drive{dir, topics.DiskInfo{
			Name:         clean(name),
			Model:        h.files.firstText(device+"/model", device+"/name"),
			SerialNumber: cmp.Or(driveSerial(h, device), h.files.text(dir+"/serial")),
			Firmware:     h.files.firstText(device+"/firmware_rev", device+"/fwrev", device+"/rev"),
			SizeBytes:    sectors * sectorBytes,
		}})
	}
	return sorted(list, func(d drive) string { return d.Name })
}

// driveSerial returns the serial number of an NVMe, MMC or SCSI device, or "".
func driveSerial(h *host, device string) string {
	if serial := h.files.text(device + "/serial"); serial != "" {
		return serial
	}
	const header = 4 // bytes before the serial number in SCSI's VPD page 0x80
	page, _ := os.ReadFile(device + "/vpd_pg80")
	return clean(string(page[min(header, len(page)):]))
}
