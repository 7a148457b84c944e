package hw

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/outvane/outvane/topics"
)

// findSensors lists thermal zones and hwmon chips. gopsutil cannot: it waits
// for ever on a powered-off zone, and hides every zone once there is a chip.
func findSensors(h *host) ([]namedProbe, error) {
	var found []namedProbe
	names, mirrored := uniqueNames{}, map[string]bool{}
	add := func(name, input string, critical func() string) {
		name = names.claim(name)
		found = append(found, namedProbe{"sensor " + name, sensorProbe(h, name, input, critical)})
	}

	for _, zone := range thermalZones(h) {
		mirrored[strings.ReplaceAll(zone.kind, "-", "_")] = true
		if zone.kind != "PMIC-Die" { // on a Jetson, a constant that looks like overheating
			add(zone.kind, zone.dir+"/temp", func() string { return criticalTrip(h, zone.dir) })
		}
	}

	chips := uniqueNames{}
	for _, dir := range entries(h.sys("class/hwmon"), "hwmon*") {
		chip := h.files.text(dir + "/name")
		if chip == "" { // older drivers keep their files one level down
			dir += "/device"
			chip = cmp.Or(h.files.text(dir+"/name"), "hwmon")
		}
		if mirrored[strings.ReplaceAll(chip, "-", "_")] { // the kernel also shows zones as chips
			continue
		}
		chip = chips.claim(chip)
		inputs := entries(dir, "temp*_input")
		for _, input := range inputs {
			stem, name := strings.TrimSuffix(input, "_input"), chip
			if label := h.files.text(stem + "_label"); label != "" {
				name += "/" + label
			} else if len(inputs) > 1 {
				name += "/" + filepath.Base(stem)
			}
			add(name, input, func() string { return stem + "_crit" })
		}
	}
	return found, nil
}

type thermalZone struct{ dir, kind string }

func thermalZones(h *host) []thermalZone {
	var zones []thermalZone
	for _, dir := range entries(h.sys("class/thermal"), "thermal_zone*") {
		zones = append(zones, thermalZone{dir, cmp.Or(h.files.text(dir+"/type"), filepath.Base(dir))})
	}
	return zones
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

func sensorProbe(h *host, name, input string, criticalFile func() string) probe {
	// The limit can come from the device, which can hang, so the first reading fetches it.
	critical := sync.OnceValue(func() float64 {
		milli, _ := strconv.ParseInt(h.files.text(criticalFile()), 10, 64)
		limit, _ := celsius(milli)
		return limit
	})
	return func() (result, error) {
		milli, err := h.files.number(input, 10)
		if asleep(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		t := topics.Temperature{Sensor: name}
		var ok bool
		if t.Celsius, ok = celsius(milli); !ok {
			return nil, nil
		}
		if limit := critical(); limit > 0 {
			t.CriticalCelsius = &limit
		}
		return func(s *snapshot) { s.Temperatures = append(s.Temperatures, t) }, nil
	}
}

// celsius refuses the values that drivers give for "off" or "not wired", such as -256 and 255.
func celsius(milli int64) (float64, bool) {
	if milli <= -100_000 || milli >= 250_000 {
		return 0, false
	}
	return round(float64(milli)/1000, 1), true
}

// uniqueNames tells namesakes apart: nvme, nvme#2.
type uniqueNames map[string]bool

func (u uniqueNames) claim(base string) string {
	base = strings.ToValidUTF8(base[:min(len(base), topics.MaxTextBytes-8)], "") // room for the number
	name := base
	for n := 2; u[name]; n++ {
		name = base + "#" + strconv.Itoa(n)
	}
	u[name] = true
	return name
}
