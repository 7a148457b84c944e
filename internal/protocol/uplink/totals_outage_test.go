package uplink

import (
	"errors"
	"testing"
	"time"
)

func TestAPowerCutEarlyInAnOutageSparesWhatWasCounted(t *testing.T) {
	for name, begin := range map[string]func(*rig){
		"the link breaks":          func(r *rig) { r.beat(); r.Disconnected(errors.New("reset")) },
		"the clock is set back":    func(r *rig) { r.beat(); r.Disconnected(errors.New("reset")); r.clockError = -time.Hour },
		"no bridge has ever acked": func(*rig) {},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, twoSeconds)
			r.give(service, "uid", 1)
			r.connect().put(service, "a", counting(100))
			r.put(service, "a", counting(500))
			before := r.heard(service, "a")

			begin(r)
			writes := r.disk.Writes()
			const samples = 12
			for n := range samples {
				r.put(service, "a", counting(600+n))
				r.sampleOffline(1)
			}
			if more := r.disk.Writes() - writes - samples; more > 1 {
				t.Errorf("%d writes beside those of the samples", more)
			}

			r.reboot()
			r.put(service, "a", counting(7))
			r.connect().beat()
			after := r.heard(service, "a")
			equal(t, "the tally goes on", after.Tally.ID, before.Tally.ID)
			equal(t, "total", after.Counters["n"], 611+7)
		})
	}
}
