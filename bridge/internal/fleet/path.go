package fleet

import (
	"strconv"
	"time"

	"github.com/outvane/outvane/internal/link"
	"github.com/outvane/outvane/topics"
)

const (
	// TickPeriod is how often the fleet probes its path and judges its devices.
	TickPeriod = 500 * time.Millisecond
	// maxProbeGap is the longest silence of the bridge's own probes that counts as an unbroken path.
	maxProbeGap = 5 * time.Second
	// blindLimit is how long the bridge, cut off, leaves the last word standing.
	blindLimit = 5 * time.Minute
)

// path is what the bridge knows of its own way through the broker. A probe
// queues behind the devices' messages, so when it comes back, all that reached
// the broker before it has been heard. Silence is measured up to that moment,
// and so a slow or absent broker makes no device look dead.
type path struct {
	verified time.Time // when the last probe that came back was sent
	since    time.Time // from when the path has been unbroken
	sighted  bool
	givenUp  bool
	probes   []time.Time // sent and not yet back, oldest first
}

// maxProbes bounds the notes on probes that may never come back.
const maxProbes = 256

// Sighted reports whether the view is fit to aggregate: the path through the
// broker works, or has been broken for so long that every device is Unreachable.
func (f *Fleet) Sighted() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.path.sighted || f.path.givenUp
}

// Verified returns the moment up to which the bridge has heard all that devices
// sent, and whether it has been unable to judge them for too long since.
func (f *Fleet) Verified() (asOf time.Time, cutOff bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.path.verified, f.path.givenUp
}

// PathWorks reports whether the bridge's probes come back.
func (f *Fleet) PathWorks() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.path.sighted
}

// Will implements [link.Session].
func (f *Fleet) Will() *link.Message { return nil }

// Goodbye implements [link.Session].
func (f *Fleet) Goodbye() *link.Message { return nil }

// Connected implements [link.Session].
func (f *Fleet) Connected(out link.Publisher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.out = out
	f.o.History.Attach(out)
	f.probe(f.o.Now())
}

// Disconnected implements [link.Session].
func (f *Fleet) Disconnected(error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.out, f.path.probes = nil, nil
	f.setSighted(false)
}

// Tick lets time pass. It returns true while the bridge is connected and yet hears none of its probes.
func (f *Fleet) Tick() (deaf bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.o.Now()
	f.probe(now)
	if now.Sub(f.path.verified) > maxProbeGap {
		f.setSighted(false)
	}
	if now.Sub(f.path.verified) > blindLimit {
		f.giveUp(now)
	}
	return len(f.path.probes) > int(maxProbeGap/TickPeriod)
}

// giveUp stops waiting for the path. Where only the probes are lost, as to an
// ACL, the devices that are still heard stay live.
func (f *Fleet) giveUp(now time.Time) {
	for _, d := range f.devices {
		if !d.Liveness.Stale() && (f.out == nil || now.Sub(d.LastSeen) > d.patience()) {
			f.setLiveness(d, Unreachable)
		}
		f.ageReports(d, now)
	}
	if !f.path.givenUp {
		f.path.givenUp = true
		f.sightChanged()
	}
}

func (f *Fleet) probe(now time.Time) {
	if f.out != nil && f.out.Publish(link.Message{Topic: topics.Probe(f.o.Name), Payload: []byte(probeID(now))}) {
		f.path.probes = append(f.path.probes[max(0, len(f.path.probes)-maxProbes):], now)
	}
}

func probeID(sent time.Time) string { return strconv.FormatInt(sent.UnixNano(), 10) }

func (f *Fleet) probeReturned(id string, now time.Time) {
	for i, sent := range f.path.probes {
		if probeID(sent) != id {
			continue
		}
		// Where an earlier probe went missing, devices' messages may have too.
		if i > 0 || !f.path.sighted {
			f.path.since = now
		}
		f.path.verified, f.path.probes, f.path.givenUp = sent, f.path.probes[i+1:], false
		f.setSighted(now.Sub(sent) <= maxProbeGap)
		f.judgeAll(sent)
		return
	}
}

func (f *Fleet) setSighted(sighted bool) {
	if f.path.sighted == sighted {
		return
	}
	if f.path.sighted = sighted; !sighted {
		f.o.Metrics.BrokerConnected.Set(0)
		return
	}
	f.o.Metrics.BrokerConnected.Set(1)
	f.sightChanged()
}

func (f *Fleet) sightChanged() {
	for _, w := range f.watchers {
		if w.Sight != nil {
			w.Sight()
		}
	}
}
