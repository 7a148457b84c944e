package hw

import "time"

// totals are the three counters that a disk or an interface has.
type totals [3]uint64

// rates turns the totals of named devices into rates.
type rates struct {
	devices map[string]*deviceTotals
	at      time.Time
	seconds float64 // since the round before
	round   uint64
}

type deviceTotals struct {
	name   string
	totals totals
	round  uint64
}

// begin starts a round, and forgets the devices that missed the last one.
func (r *rates) begin(now time.Time) {
	if r.devices == nil {
		r.devices = map[string]*deviceTotals{}
	}
	for key, d := range r.devices {
		if d.round != r.round {
			delete(r.devices, key)
		}
	}
	r.seconds, r.at = now.Sub(r.at).Seconds(), now
	r.round++
}

// update returns a device's increases per second. There are none for a device
// that is new or was never used, nor when a counter fell: a 32-bit wrap cannot
// be told from a reset, nor one wrap from two.
func (r *rates) update(key []byte, now totals) (name string, perSecond [3]float64, ok bool) {
	d := r.devices[string(key)]
	if d == nil {
		r.devices[string(key)] = &deviceTotals{name: clean(string(key)), totals: now, round: r.round}
		return "", perSecond, false
	}
	before := d.totals
	d.totals, d.round = now, r.round
	if r.seconds <= 0 || now == (totals{}) {
		return "", perSecond, false
	}
	for i := range now {
		if now[i] < before[i] {
			return "", perSecond, false
		}
		perSecond[i] = float64(now[i]-before[i]) / r.seconds
	}
	return d.name, perSecond, true
}
