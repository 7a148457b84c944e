package hw

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

// Wi-Fi in `radios`, from `/proc/net/wireless`.
func init() { register[wifiCollector]("Wi-Fi", 30*time.Second) }

type wifiCollector struct {
	buf  []byte
	used []string // the interfaces that were listed last time
}

func (p *wifiCollector) read(h *host, s *snapshot) (err error) {
	s.Radios = []topics.Radio{} // not nil, or after an error the last reading would be reused
	if p.buf, err = h.files.readAll(h.procPath("net/wireless"), p.buf); err != nil {
		return unlessAbsent(err)
	}
	for line := range strings.Lines(string(p.buf)) {
		// An interface that has never been connected is not in use, and is left out.
		if radio, ok := parseWireless(line); ok && (radio.Connected || slices.Contains(p.used, radio.Interface)) {
			s.Radios = append(s.Radios, radio)
		}
	}
	s.Radios, p.used = sorted(s.Radios, func(r topics.Radio) string { return r.Interface }), p.used[:0]
	for _, radio := range s.Radios {
		p.used = append(p.used, radio.Interface)
	}
	return nil
}

// The columns are the interface, a status, and the link's quality, level and noise. A dot after a value says that it was updated.
func parseWireless(line string) (topics.Radio, bool) {
	name, rest, _ := strings.Cut(line, ":")
	f := strings.Fields(rest)
	if len(f) < 4 {
		return topics.Radio{}, false
	}
	level, err := strconv.Atoi(strings.TrimSuffix(f[2], "."))
	radio := topics.Radio{Interface: clean(name), Technology: "wifi"}
	switch {
	case level < 0 && level > -128:
		radio.SignalDBm = new(float64(level))
	case level > 128 && level < 256: // dBm in an unsigned byte
		radio.SignalDBm = new(float64(level - 256))
	case level > 0 && level <= 100: // Realtek's own drivers give a percentage
		radio.QualityPercent = new(float64(level))
	}
	radio.Connected = radio.SignalDBm != nil || radio.QualityPercent != nil
	return radio, err == nil
}
