package monitor

import (
	"cmp"
	"fmt"

	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// describeReadings adds the radios, the wear of the disks, and the sources that give no reading.
func describeReadings(sheet *show.Sheet, s *topics.Sample) {
	for _, m := range s.ListedMounts {
		if !m.Mounted {
			sheet.Add("File systems", "%s is not mounted", m.Mount)
		}
	}
	for _, r := range s.Radios {
		state := "not connected"
		if r.Connected {
			state = "connected"
		}
		sheet.Add("Radios", "%s: %s", r.Interface, show.Join(", ", r.Technology, r.Operator, state,
			formatOptional("%g dBm", r.SignalDBm), formatOptional("quality %g%%", r.QualityPercent),
			formatOptional("RSRP %g dBm", r.RSRPDBm), formatOptional("RSRQ %g dB", r.RSRQDB), formatOptional("SNR %g dB", r.SNRDB)))
	}
	for _, w := range s.Wear {
		written := show.Bytes(w.WrittenBytes) + " written since boot"
		if w.LifetimeWrittenBytes != nil {
			written += " and " + show.Bytes(*w.LifetimeWrittenBytes) + " in all"
		}
		life := cmp.Or(formatOptional("%g%% of its life used", w.LifeUsedPercent), "life unknown")
		sheet.Add("Wear", "%s: %s", w.Disk, show.Join(", ", life, formatOptional("%g%% of spares left", w.SparePercent), written, w.Warning))
	}
	if s.SourcesUp != nil {
		sheet.Add("Sources", "%d up", *s.SourcesUp)
	}
	for _, source := range s.Sources {
		if !source.Up {
			sheet.Add("Sources", "%s fails: %s", source.Name, source.Error)
		}
	}
}

// describeInventory adds what the device is made of.
func describeInventory(sheet *show.Sheet, inv topics.Inventory) {
	sheet.AddList("Serial", inv.SerialNumber)
	sheet.AddList("Firmware", inv.Firmware)
	for _, d := range inv.Disks {
		sheet.AddList("Disks", d.Name, d.Model, show.Bytes(d.SizeBytes), named("serial", d.SerialNumber), named("firmware", d.Firmware))
	}
	for _, m := range inv.Modems {
		sheet.AddList("Modems", m.Name, m.Model, named("IMEI", m.IMEI), named("firmware", m.Firmware))
	}
	for _, in := range inv.Interfaces {
		sheet.AddList("Interfaces", in.Name, in.MAC)
	}
	sheet.AddList("Link", named("over", inv.LinkInterface))
	for _, p := range inv.Packages {
		sheet.Add("Packages", "%s %s", p.Name, cmp.Or(p.Version, "is not installed"))
	}
}

func formatOptional(format string, value *float64) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(format, *value)
}

func named(name, value string) string {
	if value == "" {
		return ""
	}
	return name + " " + value
}
