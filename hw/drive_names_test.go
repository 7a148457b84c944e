package hw

import (
	"fmt"
	"testing"
	"time"
)

func TestDisksKeepTheirNamesFromBootToBoot(t *testing.T) {
	type disk struct{ path, serial, want string }
	const usb, scsi = "platform/xhci/usb2/", "/host0/target0:0:0/0:0:0:0"
	for name, disks := range map[string]map[string]disk{
		"alone":             {"sda": {"ata1" + scsi, "WD-1", "sda"}, "mmcblk0": {"mmc0", "0x77", "mmcblk0"}, "vda": {"virtio1", "", "vda"}, "vdb": {"virtio2", "", "vdb"}},
		"one boot":          {"sda": {"ata1" + scsi, "WD-1", "sd@WD-1"}, "sdb": {usb + "2-1/2-1:1.0" + scsi, "", "sd@2-1:1.0"}},
		"the next":          {"sdb": {"ata1" + scsi, "WD-1", "sd@WD-1"}, "sda": {usb + "2-1/2-1:1.0" + scsi, "", "sd@2-1:1.0"}},
		"one serial number": {"sda": {usb + "2-1/2-1:1.0" + scsi, "0123", "sd@2-1:1.0"}, "sdb": {usb + "2-2/2-2:1.0" + scsi, "0123", "sd@2-2:1.0"}},
		"nothing apart":     {"sda": {"virtio2" + scsi, "", "sda"}, "sdb": {"virtio2/host0/target0:0:1/0:0:1:0", "", "sdb"}},
		"namespaces":        {"nvme0n1": {"nvme0", "S1", "nvme@S1-n1"}, "nvme0n2": {"nvme0", "S1", "nvme@S1-n2"}, "nvme1n1": {"nvme1", "S2", "nvme@S2"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "plain")
			want, got, sectors := map[string]float64{}, map[string]float64{}, 0
			var before, after string
			for name, d := range disks {
				r.write("sys/block/"+name+"/size", "8")
				r.write("sys/devices/"+d.path+"/serial", d.serial)
				r.link("sys/block/"+name+"/device", r.path("sys/devices/"+d.path))
				sectors++
				before += fmt.Sprintf("8 0 %s 1 0 1 0 0 0 0 0 0 0 0\n", name)
				after += fmt.Sprintf("8 0 %s 1 0 1 0 0 0 %d 0 0 0 0\n", name, sectors)
				want[d.want] = float64(sectors * sectorBytes)
			}
			r.write("proc/diskstats", before)
			r.after(0)
			r.write("proc/diskstats", after)
			for _, d := range r.after(time.Second).Disks {
				got[d.Name] = d.WriteBytesPerSecond
			}
			equal(t, "bytes written by each", got, want)
		})
	}
}

func TestAWornDiskKeepsItsNameWhenACardIsTakenOut(t *testing.T) {
	r := oddRig(t, "emmc-worn")
	r.after(0)
	r.remove("sys/block/mmcblk0")
	equal(t, "its name", r.after(drivesRefresh).Wear[0].Disk, "mmcblk@0x0a1b")
}
