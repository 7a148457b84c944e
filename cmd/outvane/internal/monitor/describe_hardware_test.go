package monitor

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

func TestDescribeHardware(t *testing.T) {
	var sheet show.Sheet
	describeReadings(&sheet, &topics.Sample{})
	describeInventory(&sheet, topics.Inventory{})
	if lines := sheet.Lines(0); len(lines) > 0 {
		t.Errorf("an earlier release's agent gets %q", lines)
	}
	describeReadings(&sheet, &topics.Sample{Readings: topics.Readings{
		ListedMounts: []topics.ListedMount{{Mount: "/data"}, {Mount: "/srv", Mounted: true}},
		Radios: []topics.Radio{
			{Interface: "wlan0", Technology: "wifi"},
			{Interface: "wwan0", Technology: "lte", Operator: "Example", Connected: true, QualityPercent: new(60.0), RSRPDBm: new(-101.0)},
		},
		Wear: []topics.Wear{
			{Disk: "mmcblk0", WrittenBytes: 2 << 20},
			{Disk: "nvme0n1", WrittenBytes: 2 << 20, LifetimeWrittenBytes: new(int64(3 << 40)), LifeUsedPercent: new(82.0), SparePercent: new(4.0), Warning: "few spares"},
		},
		SourcesUp: new(int64(21)),
		Sources:   []topics.Source{{Name: "cpu", Up: true}, {Name: "file system /nas", Error: "no answer within 2s"}},
	}})
	describeInventory(&sheet, topics.Inventory{
		SerialNumber: "PF2", Firmware: "5.19", LinkInterface: "wwan0",
		Disks:      []topics.DiskInfo{{Name: "mmcblk0", Model: "DG4016", SerialNumber: "0x0a", SizeBytes: 16 << 30}},
		Modems:     []topics.ModemInfo{{Name: "wwan0", Model: "Example EG25", IMEI: "3500", Firmware: "R07"}},
		Interfaces: []topics.InterfaceInfo{{Name: "eth0", MAC: "02:00:00:00:00:01"}},
		Packages:   []topics.PackageInfo{{Name: "gone"}, {Name: "openssl", Version: "3.0.15-1"}},
	})
	const want = `File systems: /data is not mounted
Radios:       wlan0: wifi, not connected
              wwan0: lte, Example, connected, quality 60%, RSRP -101 dBm
Wear:         mmcblk0: life unknown, 2.0 MiB written since boot
              nvme0n1: 82% of its life used, 4% of spares left, 2.0 MiB written since boot and 3.0 TiB in all, few spares
Sources:      21 up
              file system /nas fails: no answer within 2s
Serial:       PF2
Firmware:     5.19
Disks:        mmcblk0, DG4016, 16.0 GiB, serial 0x0a
Modems:       wwan0, Example EG25, IMEI 3500, firmware R07
Interfaces:   eth0, 02:00:00:00:00:01
Link:         over wwan0
Packages:     gone is not installed
              openssl 3.0.15-1`
	if diff := cmp.Diff(want, strings.Join(sheet.Lines(0), "\n")); diff != "" {
		t.Error(diff)
	}
}
