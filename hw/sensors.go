package hw

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

// `temperatures`, from `/sys/class/thermal` and `/sys/class/hwmon`.
func init() { register[sensorFinder]("sensors", 30*time.Second) }

// sensorRefresh is how often sensors' labels, limits and other details are read again.
const sensorRefresh = 10 * time.Minute

type sensorFinder struct {
	devices    []string // the zones and chips, each with the target of its link
	refreshAt  time.Time
	found      []namedCollector
	collectors map[sensor]*sensorCollector // kept across refreshes, since each has its sensor's history
	several    map[string]bool             // the drivers that have had more than one chip in this run
}

// read lists thermal zones and hwmon chips. gopsutil cannot: it waits
// for ever on a powered-off zone, and hides every zone once there is a chip.
func (p *sensorFinder) read(h *host, s *snapshot) error {
	chips := entries(h.sysPath("class/hwmon"), "hwmon*")
	devices := append(entries(h.sysPath("class/thermal"), "thermal_zone*"), chips...)
	for i, dir := range devices {
		target, _ := os.Readlink(dir) // another device can take a number that has come free
		devices[i] += " " + target
	}
	if now := h.now(); !now.Before(p.refreshAt) || !slices.Equal(devices, p.devices) {
		p.devices, p.refreshAt = devices, now.Add(sensorRefresh)
		p.keep(p.list(h, chips))
	}
	s.found = p.found
	return nil
}

func (p *sensorFinder) keep(sensors []sensor) {
	earlier := p.collectors
	p.collectors, p.found = map[sensor]*sensorCollector{}, nil
	for _, s := range sensors {
		p.collectors[s] = cmp.Or(earlier[s], &sensorCollector{sensor: s})
		p.found = append(p.found, namedCollector{"sensor " + s.name, p.collectors[s]})
	}
}

// A sensor is one temperature input, with the facts needed to judge its readings.
type sensor struct {
	name, input string
	driver      string // the zone's type, or the chip's name
	label       string
	zone        string // its directory, if it is a thermal zone
	fault       string // the file in which the driver flags a fault, if there is one
	disabled    bool   // the kernel does not act on this zone
	// hostHasCPUSensor says that the machine's processor has a sensor of its own, which would show real overheating.
	hostHasCPUSensor bool
	// activity and power are files that show whether the device is awake. They are set where reading the sensor would keep it awake.
	activity, power string
}

func (p *sensorFinder) list(h *host, chipDirs []string) (sensors []sensor) {
	mirrored := map[string]bool{}
	for _, zone := range thermalZones(h) {
		mirrored[strings.ReplaceAll(zone.kind, "-", "_")] = true
		disabled := h.files.text(zone.dir+"/mode") == "disabled"
		sensors = append(sensors, sensor{name: zone.kind, input: zone.dir + "/temp", driver: zone.kind, zone: zone.dir, disabled: disabled})
	}
	// The kernel also shows zones as chips.
	chips := slices.DeleteFunc(hwmonChips(h, chipDirs), func(c chip) bool { return mirrored[strings.ReplaceAll(c.driver, "-", "_")] })
	if p.several == nil {
		p.several = map[string]bool{}
	}
	for _, c := range nameChips(h, chips, p.several) {
		sensors = append(sensors, c.sensors(h)...)
	}

	hasTdie := slices.ContainsFunc(sensors, func(s sensor) bool { return s.label == "Tdie" })
	hasCPUSensor := slices.ContainsFunc(sensors, sensor.onProcessor)
	names := uniqueNames{}
	for i := range sensors {
		sensors[i].name, sensors[i].hostHasCPUSensor = names.claim(sensors[i].name), hasCPUSensor
	}
	return slices.DeleteFunc(sensors, func(s sensor) bool { return s.noTemperature() || hasTdie && s.isTctl() })
}

type thermalZone struct{ dir, kind string }

func thermalZones(h *host) []thermalZone {
	var zones []thermalZone
	for _, dir := range entries(h.sysPath("class/thermal"), "thermal_zone*") {
		zones = append(zones, thermalZone{dir, cmp.Or(h.files.text(dir+"/type"), filepath.Base(dir))})
	}
	return zones
}

func (c chip) sensors(h *host) (sensors []sensor) {
	base := sensor{driver: c.driver}
	switch c.driver {
	case "drivetemp":
		disks := entries(c.device+"/block", "*")
		if len(disks) == 0 {
			return nil
		}
		if h.files.text(disks[0]+"/queue/rotational") != "0" {
			base.activity = disks[0] + "/stat"
		}
	case "amdgpu", "radeon", "nouveau", "i915", "xe":
		base.power = c.device + "/power/runtime_status"
	}
	inputs := entries(c.dir, "temp*_input")
	for _, input := range inputs {
		s, stem := base, strings.TrimSuffix(input, "_input")
		if h.files.text(stem+"_enable") == "0" || h.files.text(stem+"_type") == "0" {
			continue
		}
		s.name, s.input, s.label = c.name, input, h.files.text(stem+"_label")
		if s.label != "" {
			s.name += "/" + s.label
		} else if len(inputs) > 1 {
			s.name += "/" + filepath.Base(stem)
		}
		if exists(stem + "_fault") {
			s.fault = stem + "_fault"
		}
		sensors = append(sensors, s)
	}
	return sensors
}

// uniqueNames numbers repeated names: acpitz, acpitz#2.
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
