package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/liveness"
	"github.com/outvane/outvane/topics"
)

const (
	// TickPeriod is how often the fleet probes its path and judges its devices.
	TickPeriod = 500 * time.Millisecond
	// maxProbeGap is the longest silence of the bridge's own probes that counts as an unbroken path.
	maxProbeGap = 5 * time.Second
)

// path is what the bridge knows of its own way through the broker. A probe
// queues behind the devices' messages, so when it comes back, all that reached
// the broker before it has been heard. Silence is measured up to that moment,
// and so a slow or absent broker makes no device look dead.
type path struct {
	verified              time.Time   // when the last probe that came back was sent
	returned              time.Time   // and when it came back
	since                 time.Time   // from when the path has been unbroken
	probes                []time.Time // sent and not yet back, oldest first
	reachable, everSteady bool

	started    time.Time
	lastSteady time.Time // when the path was last steady, under this bridge or an earlier one
	overdue    time.Time // since when a live device has been silent for too long, if one has
	cutOff     Cause
	diagnosed  time.Time
}

// maxProbes bounds the list of probes that may never come back.
const maxProbes = 256

// CanAggregate reports whether the fleet is current enough to compute statuses from: the path through the
// broker works, or has failed for so long that every device is stale.
func (f *Fleet) CanAggregate() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.path.reachable || f.path.cutOff != ""
}

// Verified returns the moment up to which the bridge has heard all that it waits for,
// which is zero at first, and whether it has been unable to judge for [CutOffAfter].
func (f *Fleet) Verified() (asOf time.Time, cutOff bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return cmp.Or(f.path.overdue, f.path.verified), f.path.cutOff != ""
}

// BrokerReachable reports whether the bridge's probes come back.
func (f *Fleet) BrokerReachable() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.path.reachable
}

// Will implements [mqtt.Session].
func (f *Fleet) Will() *mqtt.Message { return nil }

// Goodbye implements [mqtt.Session].
func (f *Fleet) Goodbye() *mqtt.Message { return nil }

// Connected implements [mqtt.Session].
func (f *Fleet) Connected(out mqtt.Publisher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.out = out
	f.opts.History.Attach(out)
	f.probe(f.opts.Now())
}

// Disconnected implements [mqtt.Session].
func (f *Fleet) Disconnected(error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.out, f.path.probes = nil, nil
	clear(f.presenceOffline)
	f.sizeProbeLost(f.opts.Now())
	f.packetLimit.ForgetCarried()
	f.setReachable(false)
}

// Tick lets time pass. It returns true while the bridge is connected and yet none of its probes comes back.
func (f *Fleet) Tick() (probesMissing bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.opts.Now()
	for _, name := range slices.Sorted(maps.Keys(f.takeovers)) {
		if now.Sub(f.takeovers[name].began) >= liveness.WillGrace {
			f.endTakeover(f.devices[name])
		}
	}
	if f.path.verified.After(f.packetLimit.probeSent) {
		f.sizeProbeLost(now)
	}
	f.flushAll()
	f.probe(now)
	if now.Sub(f.path.verified) > maxProbeGap {
		f.setReachable(false)
	}
	f.checkPath(now)
	return len(f.path.probes) > int(maxProbeGap/TickPeriod)
}

func (f *Fleet) probe(now time.Time) {
	if f.out != nil && f.out.Publish(mqtt.Message{Topic: topics.Probe(f.opts.Name), Payload: []byte(probeID(now))}) {
		f.path.probes = append(f.path.probes[max(0, len(f.path.probes)-maxProbes):], now)
	}
}

func probeID(sent time.Time) string { return strconv.FormatInt(sent.UnixNano(), 10) }

func (f *Fleet) probeReturned(id string, now time.Time) {
	if strings.HasPrefix(id, " ") {
		f.sizeProbeReturned(len(id))
	}
	for i, sent := range f.path.probes {
		if probeID(sent) != id {
			continue
		}
		// Where an earlier probe went missing, devices' messages may have too.
		if i > 0 || !f.path.reachable {
			f.path.since = now
		}
		f.path.verified, f.path.returned, f.path.probes = sent, now, f.path.probes[i+1:]
		timely := now.Sub(sent) <= maxProbeGap
		// A path that has failed must prove steady, or one that flaps would never count as failed.
		if timely && (sent.Sub(f.path.since) >= maxProbeGap || !f.path.everSteady && f.path.cutOff == "") {
			f.path.lastSteady, f.path.everSteady = sent, true
			f.setCutOff("")
		}
		f.setReachable(timely)
		f.checkDue(sent)
		return
	}
}

func (f *Fleet) setReachable(reachable bool) {
	if f.path.reachable == reachable {
		return
	}
	f.path.reachable = reachable
	if !reachable {
		f.opts.Metrics.BrokerConnected.Set(0)
		return
	}
	f.opts.Metrics.BrokerConnected.Set(1)
	f.connectivityChanged()
}

func (f *Fleet) connectivityChanged() {
	for _, w := range f.watchers {
		if w.Connectivity != nil {
			w.Connectivity()
		}
	}
}
