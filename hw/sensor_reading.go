package hw

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/topics"
)

type sensorCollector struct {
	sensor

	limitDue time.Time // when the limit is next read
	limit    int64     // as the driver gives it, or zero
	critical bool      // the limit is the critical point, and not a lower trip point
	sectors  *uint64   // read and written by its disk, as of the last sample
	filter   sensorFilter
}

func (p *sensorCollector) read(h *host, s *snapshot) error {
	if p.asleep(h) {
		return nil
	}
	if p.fault != "" {
		if flagged, err := h.files.number(p.fault, 10); err != nil || flagged != 0 {
			return p.unlessOff(err)
		}
	}
	raw, err := h.files.number(p.input, 10)
	if err != nil {
		return p.unlessOff(err)
	}
	// The limit is read here and not by sensorFinder, since it can come from the device, which can hang.
	if now := h.now(); !now.Before(p.limitDue) {
		p.limitDue = now.Add(sensorRefresh)
		p.limit, p.critical = p.readLimit(h)
	}
	t := topics.Temperature{Sensor: p.name}
	var believed bool
	if t.Celsius, believed = p.filter.convert(p.sensor, raw, p.limit); !believed {
		return nil
	}
	if critical, ok := criticalPoint(p.limit); ok && p.critical && !p.disabled {
		t.CriticalCelsius = &critical
	}
	s.Temperatures = append(s.Temperatures, t)
	return nil
}

// unlessOff is unlessAbsent, and also drops the errors of a disabled zone, and of a Wi-Fi card whose interface is down.
func (p *sensorCollector) unlessOff(err error) error {
	if p.disabled || errors.Is(err, unix.ENETDOWN) || errors.Is(err, unix.EIO) && strings.HasPrefix(p.driver, "iwlwifi") {
		return nil
	}
	return unlessAbsent(err)
}

// asleep reports whether a reading could wake the device, or keep it from sleeping. A spinning disk counts
// as asleep unless it has done I/O since the last sample, which restarted its spin-down timer anyway.
func (p *sensorCollector) asleep(h *host) bool {
	if p.power == "" && p.activity == "" {
		return false
	}
	var buf [256]byte
	if p.power != "" {
		status, _ := h.files.readHead(p.power, buf[:])
		return strings.HasPrefix(string(status), "suspend")
	}
	var n [7]uint64
	if stat, _ := h.files.readHead(p.activity, buf[:]); !parseUints(stat, n[:]) {
		return true
	}
	before := p.sectors
	p.sectors = new(n[2] + n[6])
	return before == nil || *before == *p.sectors
}

// readLimit returns the critical point, or else another limit, which still shows the driver's unit.
func (p *sensorCollector) readLimit(h *host) (limit int64, critical bool) {
	stem := strings.TrimSuffix(p.input, "_input")
	criticalFile, otherFile := stem+"_crit", stem+"_max"
	if p.zone != "" {
		criticalFile, otherFile = criticalTrip(h, p.zone), p.zone+"/trip_point_0_temp"
	}
	if limit, _ = strconv.ParseInt(h.files.text(criticalFile), 10, 64); limit > 0 {
		return limit, true
	}
	limit, _ = strconv.ParseInt(h.files.text(otherFile), 10, 64)
	return max(limit, 0), false
}

// criticalTrip returns the file that holds a zone's shutdown temperature, or "".
func criticalTrip(h *host, zone string) string {
	for _, kind := range entries(zone, "trip_point_*_type") {
		if h.files.text(kind) == "critical" {
			return strings.TrimSuffix(kind, "type") + "temp"
		}
	}
	return ""
}
