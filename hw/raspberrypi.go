package hw

import "time"

// Bits of the firmware's flags that say "now". Higher ones say "since boot".
const (
	piUnderVoltage = 1 << iota
	piFrequencyCapped
	piThrottled
	piSoftTemperatureLimit
)

// `underVoltage` and `throttled`, from the firmware's flags, which only Raspberry Pi's own kernels show,
// and from the voltage alarm, which mainline kernels have too.
func init() { register[raspberryPiFinder]("Raspberry Pi", 30*time.Second) }

type raspberryPiFinder struct{}

func (raspberryPiFinder) read(h *host, s *snapshot) error {
	platform := h.sys("devices/platform")
	for _, bus := range append(entries(platform, "soc*"), platform) {
		for _, dir := range entries(bus, "*firmware") {
			if path := dir + "/get_throttled"; exists(path) {
				s.add("Raspberry Pi firmware", piFlagsCollector{path})
			}
		}
	}
	for _, dir := range entries(h.sys("class/hwmon"), "hwmon*") {
		if h.files.text(dir+"/name") == "rpi_volt" {
			s.add("Raspberry Pi voltage", piAlarmCollector{dir + "/in0_lcrit_alarm"})
		}
	}
	return nil
}

type piFlagsCollector struct{ path string }

func (p piFlagsCollector) read(h *host, s *snapshot) error {
	flags, err := h.files.number(p.path, 16)
	if err != nil {
		return err
	}
	s.UnderVoltage = new(flags&piUnderVoltage != 0)
	s.Throttled = new(flags&(piFrequencyCapped|piThrottled|piSoftTemperatureLimit) != 0)
	return nil
}

type piAlarmCollector struct{ path string }

func (p piAlarmCollector) read(h *host, s *snapshot) error {
	alarm, err := h.files.number(p.path, 10)
	if err != nil {
		return err
	}
	s.voltageAlarm = new(alarm != 0)
	return nil
}

// applyVoltageAlarm believes the flags or the alarm, which also catches dips that are already over.
func (s *snapshot) applyVoltageAlarm() {
	if s.voltageAlarm != nil && (*s.voltageAlarm || s.UnderVoltage == nil) {
		s.UnderVoltage = s.voltageAlarm
	}
}
