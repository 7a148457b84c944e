package hw

import (
	"encoding/binary"
	"os"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/topics"
)

func (r *rig) writeAll(dir string, files map[string]string) {
	for name, content := range files {
		r.write(dir+"/"+name, content+"\n")
	}
}

func addNVMe(r *rig, _ *host) {
	r.writeAll("sys/block/nvme0n1", map[string]string{
		"size": "1000", "stat": "1 0 8 1 1 0 4 1 0 1 1", "device/model": "Example 980   ", "device/serial": "S64D  ", "device/firmware_rev": "2B4Q",
	})
}

func TestParts(t *testing.T) {
	r := newRig(t, "plain", addNVMe)
	r.writeAll("sys/class/dmi/id", map[string]string{"product_serial": "To Be Filled By O.E.M.", "board_serial": "BTTN1234", "bios_version": "5.19"})
	r.writeAll("sys/class/net", map[string]string{
		"eth0/address": "02:00:00:00:00:01", "eth0/device/x": "", "br0/address": "02:00:00:00:00:01", "can0/address": "", "can0/device/x": "",
		"wlan0/address": "06:aa:bb:cc:dd:ee", "wlan0/phy80211/macaddress": "02:00:00:00:00:02", "wlan0/device/x": "",
	})
	r.writeAll("sys/block", map[string]string{
		"loop0/size": "8", "sdb/size": "0", "nvme0c0n1/size": "1000", "nvme0c0n1/hidden": "1", "mmcblk0boot0/size": "8",
		"mmcblk0/size": "2", "mmcblk0/device/name": "DG4016", "mmcblk0/device/serial": "0x0a1b", "mmcblk0/device/rev": "0x8", "mmcblk0/device/fwrev": "0x33",
		"sda/size": "4", "sda/device/model": "WD40", "sda/device/rev": "0A82", "sda/device/vpd_pg80": "\x00\x80\x00\x28  WD-1",
	})
	r.write("sys/devices/platform/host2/session1/block/sdc/size", "8")
	r.link("sys/block/sdc", "../devices/platform/host2/session1/block/sdc")
	inv := r.inventory()
	equal(t, "serial number and firmware", []string{inv.SerialNumber, inv.Firmware}, []string{"BTTN1234", "5.19"})
	equal(t, "interfaces", inv.Interfaces, []topics.InterfaceInfo{{Name: "can0"}, {Name: "eth0", MAC: "02:00:00:00:00:01"}, {Name: "wlan0", MAC: "02:00:00:00:00:02"}})
	equal(t, "disks", inv.Disks, []topics.DiskInfo{
		{Name: "mmcblk0", Model: "DG4016", SerialNumber: "0x0a1b", Firmware: "0x33", SizeBytes: 1024},
		{Name: "nvme0n1", Model: "Example 980", SerialNumber: "S64D", Firmware: "2B4Q", SizeBytes: 512000},
		{Name: "sda", Model: "WD40", SerialNumber: "WD-1", Firmware: "0A82", SizeBytes: 2048},
	})

	r = newRig(t, "plain")
	r.writeAll("sys/firmware/devicetree/base", map[string]string{"serial-number": "10000000a3b4\x00", "chosen/u-boot,version": "2024.01\x00"})
	equal(t, "from a device tree", []string{r.inventory().SerialNumber, r.inventory().Firmware}, []string{"10000000a3b4", "2024.01"})
}

func wornLog(_ string, log *nvmeLog) error {
	log[0], log[3], log[5] = 1|2, 4, 130 // short of spares, and hot
	binary.LittleEndian.PutUint64(log[48:], 2000)
	return nil
}

var wornNVMe = []topics.Wear{{
	Disk: "nvme0n1", WrittenBytes: 2048, LifetimeWrittenBytes: new(int64(1_024_000_000)),
	LifeUsedPercent: new(100.0), SparePercent: new(4.0), Failing: new(true), Warning: "its spare blocks are running out",
}}

func TestNVMeWear(t *testing.T) {
	var calls int
	var failure error
	r := newRig(t, "plain", addNVMe, func(_ *rig, h *host) {
		h.nvmeLog = func(path string, log *nvmeLog) error {
			if calls++; failure != nil {
				return failure
			}
			return wornLog(path, log)
		}
	})
	for range 30 {
		equal(t, "wear", r.after(time.Minute).Wear, wornNVMe)
	}
	equal(t, "calls in half an hour", calls, 1)

	failure = unix.EIO
	got := r.after(time.Hour)
	equal(t, "without the log", got.Wear, []topics.Wear{{Disk: "nvme0n1", WrittenBytes: 2048}})
	equal(t, "failing", sourcesOf(got), "wear")
}

func TestNVMeCommandHasTheKernelsLayout(t *testing.T) {
	var c nvmeCommand
	got := []uintptr{unsafe.Offsetof(c.namespace), unsafe.Offsetof(c.data), unsafe.Offsetof(c.dataLength), unsafe.Offsetof(c.word10), unsafe.Sizeof(c)}
	equal(t, "offsets and size", got, []uintptr{4, 24, 36, 40, 72})
}

func TestReadingsThatRootSaves(t *testing.T) {
	r := newRig(t, "plain", addNVMe, func(_ *rig, h *host) { h.nvmeLog = func(string, *nvmeLog) error { return unix.EACCES } })
	bare := []topics.Wear{{Disk: "nvme0n1", WrittenBytes: 2048}}
	equal(t, "without privileges", r.after(0).Wear, bare)

	root := newHost(r.host.Options)
	root.nvmeLog = wornLog
	r.write("sys/class/dmi/id/product_serial", "PF2ABC\n")
	must(t, saveRootReadings(root))
	r.remove("sys/class/dmi")
	saved := r.path(RootReadingsDir + "/nvme0n1")
	must(t, os.Chtimes(saved, r.now(), r.now()))
	equal(t, "from root's copy", r.after(5*time.Minute).Wear, wornNVMe)
	equal(t, "serial number", r.inventory().SerialNumber, "PF2ABC")
	info, err := os.Stat(saved)
	must(t, err)
	equal(t, "mode", info.Mode(), 0o640)

	equal(t, "once the copy is old", r.after(25*time.Hour).Wear, bare)
	r.wantLogs()
}
