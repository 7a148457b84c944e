package fleet

import "time"

// Lag returns how long devices' messages take from the broker to the bridge, as its probes show. It is zero while disconnected.
func (f *Fleet) Lag() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.out == nil {
		return 0
	}
	lag := f.path.returned.Sub(f.path.verified)
	if len(f.path.probes) > 0 {
		lag = max(lag, f.opts.Now().Sub(f.path.probes[0]))
	}
	return lag
}
