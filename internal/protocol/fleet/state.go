package fleet

import (
	"time"

	"github.com/outvane/outvane/internal/protocol/decode"
	"github.com/outvane/outvane/topics"
)

// receiveState keeps a device's state as d.State, and tells the watchers if it has changed.
func (f *Fleet) receiveState(d *device, payload []byte, now time.Time) error {
	state, err := decode.Valid[topics.State](payload)
	digest := topics.DigestOf(payload)
	if err == nil {
		if digest != d.stateDigest {
			d.State, d.HeartbeatPeriod = state, state.HeartbeatPeriod()
			f.deviceChanged(d)
		}
		f.markAlive(d, "", now) // a state carries no run id
		d.acceptedDigest = digest
		f.compareStateDigest(d, digest, now)
	}
	d.stateDigest = digest // of an invalid state too, so that it is not asked for again
	f.offerParts(d)        // a device sends its state on each connect, so this is when it learns that it may split large reports
	f.flushOutbox(d)       // assignments for the device wait until its state is here
	return err
}

// stateCheck tracks whether the state that the bridge holds is the device's present one.
type stateCheck struct {
	acceptedDigest topics.Digest // of d.State
	confirmedAt    time.Time     // when the bridge last knew that it is, or that it is not
	differsSince   time.Time     // since when samples have had another digest
}

// compareStateDigest marks the state as outdated once the device has long given another digest for it.
// The digest is zero if the device gives none.
func (f *Fleet) compareStateDigest(d *device, digest topics.Digest, now time.Time) {
	agrees := d.State != nil && (digest == 0 || digest == d.acceptedDigest)
	if agrees {
		d.differsSince = time.Time{}
	} else if d.differsSince.IsZero() {
		d.differsSince = now
	}
	outdated := !agrees && now.Sub(d.differsSince) > CutOffAfter
	if agrees || outdated {
		d.confirmedAt = now
	}
	if d.StateOutdated != outdated {
		d.StateOutdated = outdated
		f.deviceChanged(d)
	}
}
