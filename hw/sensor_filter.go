package hw

import (
	"math"
	"slices"
	"strings"
)

// This file holds what is known of sensors that give something other than their temperature.

// noTemperature reports whether the input is a constant, a limit or another quantity by design.
func (s sensor) noTemperature() bool {
	return s.driver == "PMIC-Die" || // a Jetson's constant 100 °C
		s.driver == "INT3400 Thermal" || // a constant 20 °C
		matchesAny([]string{"*-lvl*", "ibat*", "vbat*", "*-ibat*", "*-vbat*"}, s.driver) || // Qualcomm's zones for the battery's current and voltage
		slices.Contains([]string{"Tcontrol", "Tthrottle", "Tjmax"}, s.label) ||
		strings.HasSuffix(s.label, " Calibration")
}

// isTctl reports whether the input is AMD's Tctl, or a board's copy of it. Where there is
// a Tdie too, Tctl is offset by up to 27 °C for fan control.
func (s sensor) isTctl() bool {
	return slices.Contains([]string{"Tctl", "SMBUSMASTER 0", "TSI0_TEMP"}, s.label) || strings.HasPrefix(s.label, "AMD TSI") || s.driver == "sbtsi"
}

func (s sensor) onProcessor() bool {
	return slices.Contains([]string{"coretemp", "x86_pkg_temp", "k10temp", "zenpower"}, s.driver)
}

// onDie reports whether the sensor is inside the chip that it measures, and so has no wire to come loose.
func (s sensor) onDie() bool {
	return s.onProcessor() || s.zone != "" && matchesAny([]string{"cpu*", "gpu*", "soc*", "tsens*"}, strings.ToLower(s.driver))
}

// mayGiveDegrees reports whether a small number can be whole degrees, when no limit shows the unit. On x86 the kernel
// converts the firmware's tenths of a kelvin, so that "no sensor" reads 50. Qualcomm's zone "soc" is the battery's state of charge.
func (s sensor) mayGiveDegrees() bool {
	return s.zone != "" && !s.hostHasCPUSensor && !matchesAny([]string{"acpitz", "SEN?", "soc", "socd"}, s.driver)
}

// unreliableCPUTIN reports whether the board's CPUTIN input reads hot while the processor has its own sensor, which is trusted
// instead. On many boards CPUTIN is not connected, and drifts as slowly as a real temperature.
func (s sensor) unreliableCPUTIN(celsius float64) bool {
	return s.label == "CPUTIN" && s.hostHasCPUSensor && celsius >= 80
}

// unwired reports whether a value is typical of this input when nothing is connected to it.
func (s sensor) unwired(celsius float64) bool {
	switch {
	case strings.HasPrefix(s.label, "AUXTIN") && (celsius >= 80 || celsius <= 0): // Nuvoton's and Winbond's inputs float
		return true
	case (s.label == "SYSTIN" || s.label == "CPUTIN") && celsius >= 100:
		return true
	case s.driver == "w1_slave_temp" && celsius == 85: // a DS18B20 that has just been reset
		return true
	case celsius >= 127 && celsius <= 129: // the ends of a signed byte, and Apple's -127 read as unsigned
		return !s.onDie()
	}
	return celsius <= -55 || celsius == -40 || celsius == 0 || celsius >= 150
}

// likelyFakeConstant reports whether a value that has never changed is likely to be made up by the firmware.
func (s sensor) likelyFakeConstant(celsius float64, limit int64) bool {
	if s.driver != "acpitz" {
		return s.disabled && s.hostHasCPUSensor && celsius >= 80
	}
	critical, plausible := criticalPoint(limit)
	return slices.Contains([]float64{16.8, 26.8, 27.8, 29.8}, celsius) || limit > 0 && critical < 50 ||
		s.hostHasCPUSensor && (celsius >= 80 || plausible && celsius >= critical-10)
}

// criticalPoint converts a limit to °C, and rejects one that no hardware has, such as 0, 20.8 or an NVMe drive's 65,261 for "none".
func criticalPoint(limit int64) (float64, bool) {
	if limit < wholeDegreesBelow {
		limit *= 1000
	}
	return round(float64(limit)/1000, 1), limit >= 50_000 && limit <= 150_000
}

const (
	// A number below wholeDegreesBelow may be in whole degrees, as some vendors' kernels give, and not in thousandths.
	wholeDegreesBelow = 200
	// maxStep is how far, in °C, a real temperature is taken to move between two samples.
	maxStep = 15
)

// A sensorFilter holds what a sensor's earlier readings have shown about its unit and its plausibility.
type sensorFilter struct {
	read         bool
	first        int64
	changed      bool
	wholeDegrees bool
	tenths       bool
	thousandths  bool     // it has given a number too large for degrees
	last         *float64 // the last accepted reading
}

// convert converts a driver's number to °C, and reports whether it is plausible. A value that is typical of an
// unwired input is accepted only within maxStep of the last accepted reading.
func (b *sensorFilter) convert(s sensor, raw, limit int64) (float64, bool) {
	if !b.read {
		b.read, b.first = true, raw
	}
	b.changed = b.changed || raw != b.first
	// Qualcomm's kernels give degrees, tenths or thousandths. Their thousandths are multiples of 100.
	inTenths := strings.HasPrefix(s.driver, "tsens_tz_sensor") && raw >= wholeDegreesBelow && raw%100 != 0
	if b.tenths = (b.tenths || inTenths) && raw < 10*wholeDegreesBelow; b.tenths {
		raw *= 100
	}
	b.thousandths = b.thousandths || raw >= wholeDegreesBelow || raw <= -wholeDegreesBelow
	// A zone is likelier to give whole degrees than to be within 0.2 °C of zero, unless it has a limit and the number is a multiple of 25.
	zoneInDegrees := s.mayGiveDegrees() && raw >= 10 && (limit == 0 || raw%25 != 0)
	b.wholeDegrees = !b.thousandths && (b.wholeDegrees || limit >= 40 && limit < wholeDegreesBelow || zoneInDegrees)
	if b.wholeDegrees {
		raw *= 1000
	}
	c, possible := celsius(raw)
	doubtful := s.unwired(c) || !b.thousandths && !b.wholeDegrees
	if !possible || s.unreliableCPUTIN(c) || !b.changed && s.likelyFakeConstant(c, limit) || doubtful && (b.last == nil || math.Abs(c-*b.last) > maxStep) {
		return 0, false
	}
	if b.last == nil {
		b.last = new(float64)
	}
	*b.last = c
	return c, true
}

// celsius refuses the values that drivers give for "off", such as -273 and 255.
func celsius(milli int64) (float64, bool) {
	if milli <= -100_000 || milli >= 250_000 {
		return 0, false
	}
	return round(float64(milli)/1000, 1), true
}
