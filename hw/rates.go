package hw

import "time"

// totals are the three counters that a disk or an interface has.
type totals [3]uint64

// A meter turns the totals of named devices into rates.
type meter struct {
	devices map[string]*metered
	at      time.Time
	seconds float64 // since the round before
	round   uint64
}

type metered struct {
	name   string
	totals totals
	round  uint64
}

// begin starts a round, and forgets the devices that missed the last one.
func (m *meter) begin(now time.Time) {
	if m.devices == nil {
		m.devices = map[string]*metered{}
	}
	for key, d := range m.devices {
		if d.round != m.round {
			delete(m.devices, key)
		}
	}
	m.seconds, m.at = now.Sub(m.at).Seconds(), now
	m.round++
}

// rates returns a device's increases per second. There are none for a device
// that is new or was never used, nor when a counter fell: a 32-bit wrap cannot
// be told from a reset, nor one wrap from two.
func (m *meter) rates(key []byte, now totals) (name string, perSecond [3]float64, ok bool) {
	d := m.devices[string(key)]
	if d == nil {
		m.devices[string(key)] = &metered{name: clean(string(key)), totals: now, round: m.round}
		return "", perSecond, false
	}
	before := d.totals
	d.totals, d.round = now, m.round
	if m.seconds <= 0 || now == (totals{}) {
		return "", perSecond, false
	}
	for i := range now {
		if now[i] < before[i] {
			return "", perSecond, false
		}
		perSecond[i] = float64(now[i]-before[i]) / m.seconds
	}
	return d.name, perSecond, true
}
