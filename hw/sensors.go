package hw

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

// `temperatures`, from `/sys/class/thermal` and `/sys/class/hwmon`. A sensor is named by its zone's type or `chip/label`,
// and a second of that name gets `#2`. A powered-off sensor is absent.
func init() { register[sensorFinder]("sensors", 30*time.Second) }

type sensorFinder struct{}

// read lists thermal zones and hwmon chips. gopsutil cannot: it waits
// for ever on a powered-off zone, and hides every zone once there is a chip.
func (sensorFinder) read(h *host, s *snapshot) error {
	names, mirrored := uniqueNames{}, map[string]bool{}
	for _, zone := range thermalZones(h) {
		mirrored[strings.ReplaceAll(zone.kind, "-", "_")] = true
		if zone.kind != "PMIC-Die" { // on a Jetson, a constant that looks like overheating
			name := names.claim(zone.kind)
			s.add("sensor "+name, &sensorCollector{name: name, input: zone.dir + "/temp", zone: zone.dir})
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
			name = names.claim(name)
			s.add("sensor "+name, &sensorCollector{name: name, input: input})
		}
	}
	return nil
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

type sensorCollector struct {
	name, input string
	zone        string // its directory, if it is a thermal zone

	criticalRead bool
	critical     float64
}

func (p *sensorCollector) read(h *host, s *snapshot) error {
	milli, err := h.files.number(p.input, 10)
	if err != nil {
		return unlessAbsent(err)
	}
	t := topics.Temperature{Sensor: p.name}
	var ok bool
	if t.Celsius, ok = celsius(milli); !ok {
		return nil
	}
	// The limit can come from the device, which can hang, so the first reading fetches it.
	if !p.criticalRead {
		p.criticalRead, p.critical = true, p.readCritical(h)
	}
	if p.critical > 0 {
		t.CriticalCelsius = new(p.critical)
	}
	s.Temperatures = append(s.Temperatures, t)
	return nil
}

func (p *sensorCollector) readCritical(h *host) float64 {
	path := strings.TrimSuffix(p.input, "_input") + "_crit"
	if p.zone != "" {
		path = criticalTrip(h, p.zone)
	}
	milli, _ := strconv.ParseInt(h.files.text(path), 10, 64)
	limit, _ := celsius(milli)
	return limit
}

// celsius refuses the values that drivers give for "off" or "not wired", such as -256 and 255.
func celsius(milli int64) (float64, bool) {
	if milli <= -100_000 || milli >= 250_000 {
		return 0, false
	}
	return round(float64(milli)/1000, 1), true
}

// uniqueNames numbers repeated names: nvme, nvme#2.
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
