package fleet

import (
	"bytes"
	"fmt"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/flow"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

// These sizes are of a topic and its payload.
const (
	// untestedBytes is no more than a sample, so a broker that serves any device carries it.
	untestedBytes = 512
	// partBytes passes a packet limit of 4 KiB, so that the bridge need not lose a packet to learn such a limit.
	partBytes = 4000
)

// packetLimit is what the bridge knows of the sizes that the broker carries. Before it
// sends anything larger, it sends itself a probe of that size, which is all spaces.
type packetLimit struct {
	flow.Limit
	probeBytes int // zero while no probe is on its way
	probeSent  time.Time
}

func (l *packetLimit) piece(now time.Duration) int {
	return max(min(l.PieceSize(now), partBytes), l.LargestCarried(), untestedBytes)
}

// brokerCarries reports whether a size is known to get through. If not, it sends a probe of that size.
func (f *Fleet) brokerCarries(size int) bool {
	l := &f.packetLimit
	if size <= max(l.LargestCarried(), untestedBytes) {
		return true
	}
	if l.probeBytes == 0 && f.out.Publish(mqtt.Message{Topic: topics.Probe(f.opts.Name), Payload: bytes.Repeat([]byte(" "), size)}) {
		l.probeBytes, l.probeSent = size, f.opts.Now()
	}
	return false
}

func (f *Fleet) sizeProbeReturned(size int) {
	if l := &f.packetLimit; size == l.probeBytes {
		l.probeBytes = 0
		l.Carried(size)
		f.flushAll()
	}
}

// sizeProbeLost follows a later probe that came back, or the end of the connection.
func (f *Fleet) sizeProbeLost(now time.Time) {
	l := &f.packetLimit
	if l.probeBytes > 0 && l.Lost(f.sinceStart(now), l.probeBytes) {
		f.opts.Metrics.PacketLimitFound(l.Refused())
	}
	l.probeBytes = 0
}

// setAside is for an object that the broker does not carry whole, and the device does not take in parts.
func (f *Fleet) setAside(d *device, object topics.ObjectRef, size int) {
	if d.delivery.setAside[object] {
		return
	}
	if d.delivery.setAside == nil {
		d.delivery.setAside = map[topics.ObjectRef]bool{}
	}
	d.delivery.setAside[object] = true
	f.opts.Metrics.Refuse(metrics.TooLarge, f.topic(d.Name, topics.KindAssignment),
		fmt.Errorf("%s takes %d bytes, the broker did not carry %d, and this agent cannot receive it in parts: upgrade it, or raise the broker's packet limit", object, size, f.packetLimit.Refused()))
	f.listed(d.Name)
}

// SetAside returns, sorted, the objects that cannot reach a device, and the size that the broker did not carry.
func (f *Fleet) SetAside(device string) (objects []topics.ObjectRef, refusedBytes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if d := f.devices[device]; d != nil {
		objects = sortedObjects(d.delivery.setAside)
	}
	return objects, f.packetLimit.Refused()
}
