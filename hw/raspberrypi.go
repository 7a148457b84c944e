package hw

// Bits of the firmware's flags that say "now". Higher ones say "since boot".
const (
	piUnderVoltage = 1 << iota
	piFrequencyCapped
	piThrottled
	piSoftTemperatureLimit
)

// findRaspberryPi finds the firmware's flags, which only Raspberry Pi's own
// kernels show, and the voltage alarm, which mainline kernels have too.
func findRaspberryPi(h *host) ([]namedProbe, error) {
	var found []namedProbe
	platform := h.sys("devices/platform")
	for _, bus := range append(entries(platform, "soc*"), platform) {
		for _, dir := range entries(bus, "*firmware") {
			if path := dir + "/get_throttled"; exists(path) {
				found = append(found, namedProbe{"Raspberry Pi firmware", piFlagsProbe(h, path)})
			}
		}
	}
	for _, dir := range entries(h.sys("class/hwmon"), "hwmon*") {
		if h.files.text(dir+"/name") == "rpi_volt" {
			found = append(found, namedProbe{"Raspberry Pi voltage", piAlarmProbe(h, dir+"/in0_lcrit_alarm")})
		}
	}
	return found, nil
}

func piFlagsProbe(h *host, path string) probe {
	return func() (result, error) {
		flags, err := h.files.number(path, 16)
		if err != nil {
			return nil, err
		}
		return func(s *snapshot) {
			s.noteVoltage(flags&piUnderVoltage != 0)
			s.Throttled = new(flags&(piFrequencyCapped|piThrottled|piSoftTemperatureLimit) != 0)
		}, nil
	}
}

func piAlarmProbe(h *host, path string) probe {
	return func() (result, error) {
		alarm, err := h.files.number(path, 10)
		if err != nil {
			return nil, err
		}
		return func(s *snapshot) { s.noteVoltage(alarm != 0) }, nil
	}
}

// noteVoltage believes either witness: the alarm also catches dips that are already over.
func (s *snapshot) noteVoltage(low bool) {
	s.UnderVoltage = new(low || s.UnderVoltage != nil && *s.UnderVoltage)
}
