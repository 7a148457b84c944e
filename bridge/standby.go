package bridge

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

var errSecondStore = errors.New("another bridge serves this fleet, and this one has a store of its own, so a change of leader divides history between them: " +
	"run one replica, or give each --remote-write or --history=false")

// standbyWatch finds a bridge with the built-in store that stands by for longer than a restart or a handover takes.
// It may still take over: a record is safer in a second store than on a device whose buffer fills.
type standbyWatch struct {
	since time.Time // zero unless it stands by

	standing, stood atomic.Bool
}

// note reports whether this is news.
func (w *standbyWatch) note(standsBy bool, now time.Time, leaseDuration time.Duration) bool {
	if !standsBy {
		w.since = time.Time{}
	} else if w.since.IsZero() {
		w.since = now
	}
	tooLong := standsBy && now.Sub(w.since) > 3*leaseDuration
	if tooLong {
		w.stood.Store(true)
	}
	return !w.standing.Swap(tooLong) && tooLong
}

func (w *standbyWatch) caveats() []string {
	if w.stood.Load() {
		return []string{"this bridge has stood by while another served the fleet, so it lacks the history of that time"}
	}
	return nil
}

func (b *bridge) watchForSecondStore(ctx context.Context) (stop func()) {
	if b.elector == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case now := <-tick:
				if b.standby.note(b.term.Load() == nil && b.elector.LeaseReachable(), now, b.settings.leaseDuration) {
					b.log.Error().Msg(errSecondStore.Error())
				}
			}
		}
	})
	return func() { cancel(); watcher.Wait() }
}
