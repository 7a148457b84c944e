package causes

import (
	"encoding/binary"
	"os"
	"path/filepath"
)

// The kernel's WDIOF_ flags.
const (
	overheated = 0x01
	powerUnder = 0x10
	cardReset  = 0x20
)

// A Raspberry Pi's firmware passes on its PM_RSTS register. Its watchdog bits prove nothing, since every reboot sets them.
const (
	piPowerOn     = 0x1000
	piOtherResets = 0x0777
)

// reset is what the hardware says of its last reset. Each string describes the evidence for that cause, or is empty.
type reset struct {
	watchdog, power, overheated string
	// watchdogRuledOut is true if every watchdog is inactive or reports its resets, so that none can have caused one unseen.
	watchdogRuledOut bool
}

// readReset reads sysfs alone, since opening /dev/watchdog would start the watchdog.
func (h Host) readReset() reset {
	r := reset{watchdogRuledOut: true}
	for _, dir := range entries(h.Sys, "class/watchdog") {
		name := filepath.Base(dir)
		if identity := text(dir, "identity"); identity != "" {
			name += " (" + identity + ")"
		}
		status, known := number(dir, "bootstatus")
		if int32(status) == -1 { // WDIOF_UNKNOWN
			status, known = 0, false
		}
		if status&cardReset != 0 {
			r.watchdog = name + " reset the board"
		}
		if status&powerUnder != 0 {
			r.power = name + " reports that the power failed"
		}
		if status&overheated != 0 {
			r.overheated = name + " reports a reset for overheating"
		}
		options, _ := number(dir, "options")
		r.watchdogRuledOut = r.watchdogRuledOut && (text(dir, "state") == "inactive" || known && options&cardReset != 0)
	}
	for _, property := range []string{"chosen/bootloader/rsts", "chosen/pm_rsts"} {
		cell, _ := os.ReadFile(filepath.Join(h.Sys, "firmware/devicetree/base", property))
		if len(cell) == 4 && binary.BigEndian.Uint32(cell)&(piPowerOn|piOtherResets) == piPowerOn {
			r.power = "the firmware reports a power-on reset"
		}
	}
	return r
}
