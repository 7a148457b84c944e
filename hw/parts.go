package hw

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

// The inventory's `serialNumber` and `firmware`, from the device tree or DMI, and its `interfaces` and `disks`, from `/sys`.
func init() { register[partsCollector]("parts", 5*time.Minute) }

type partsCollector struct {
	serial      string
	readCPUInfo bool // /proc/cpuinfo has been read; it can wake every core, so it is read only once
}

func (p *partsCollector) read(h *host, s *snapshot) error {
	if p.serial == "" {
		p.serial = cmp.Or(serialNumber(h), h.files.text(filepath.Join(h.rootDir, RootReadingsDir, "serial")))
	}
	if p.serial == "" && !p.readCPUInfo {
		cpuinfo, _ := os.ReadFile(h.procPath("cpuinfo"))
		p.serial, p.readCPUInfo = unlessPlaceholder(firstValue(string(cpuinfo), "Serial")), true
	}
	s.inventory.SerialNumber = p.serial
	const chosen = "firmware/devicetree/base/chosen/"
	s.inventory.Firmware = unlessPlaceholder(h.files.firstText(h.sysPath("class/dmi/id/bios_version"), h.sysPath(chosen+"u-boot,version"), h.sysPath(chosen+"bootloader/version")))
	s.inventory.Interfaces = physicalInterfaces(h)
	for _, d := range drives(h) {
		s.inventory.Disks = append(s.inventory.Disks, d.DiskInfo)
	}
	return nil
}

// serialNumber returns the first serial number that the maker has filled in. Only root can read DMI's.
func serialNumber(h *host) string {
	for _, name := range []string{
		"firmware/devicetree/base/serial-number", "class/dmi/id/product_serial", "class/dmi/id/board_serial", "devices/soc0/serial_number",
	} {
		if serial := unlessPlaceholder(h.files.text(h.sysPath(name))); serial != "" {
			return serial
		}
	}
	return ""
}

func physicalInterfaces(h *host) (list []topics.InterfaceInfo) {
	for _, dir := range entries(h.sysPath("class/net"), "*") {
		name := filepath.Base(dir)
		if internalInterface(name) || !exists(dir+"/device") {
			continue
		}
		// A Wi-Fi interface uses a random MAC address while it scans. Its phy80211 device keeps the permanent one.
		mac := h.files.firstText(dir+"/phy80211/macaddress", dir+"/address")
		if strings.Trim(mac, "0:") == "" {
			mac = ""
		}
		list = append(list, topics.InterfaceInfo{Name: clean(name), MAC: mac})
	}
	return sorted(list, func(in topics.InterfaceInfo) string { return in.Name })
}
