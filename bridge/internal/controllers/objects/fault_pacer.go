package objects

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/topics"
)

const (
	minFaultGap = time.Second
	// maxFaultGap is so long that the periodic write of lastVerifiedTime comes first, and saves the list too.
	maxFaultGap = 2 * v1alpha1.VerifyPeriod
	// After faultQuietPeriod without a change, an object's gap is reset, and its next change is saved at once.
	faultQuietPeriod = 5 * time.Minute
)

// faultPacer spaces the writes of the list of faults in each object's EdgeReport. Each write
// doubles the gap before the next, so that a flapping device soon causes no extra writes.
type faultPacer struct {
	retry func(topics.ObjectRef)

	mu      sync.Mutex
	objects map[topics.ObjectRef]*faultPace
}

type faultPace struct {
	gap            time.Duration
	saved, changed time.Time
	timer          *time.Timer // nil until the object first has to wait
}

func newFaultPacer(retry func(topics.ObjectRef)) *faultPacer {
	return &faultPacer{retry: retry, objects: map[topics.ObjectRef]*faultPace{}}
}

// allows reports whether a changed list may be saved now. If not, retry is called when it may.
func (p *faultPacer) allows(ref topics.ObjectRef, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	pace := p.objects[ref]
	if pace == nil {
		return true
	}
	pace.changed = now
	switch wait := pace.saved.Add(pace.gap).Sub(now); {
	case wait <= 0:
		return true
	case pace.timer == nil:
		pace.timer = time.AfterFunc(wait, func() { p.retry(ref) })
	default:
		pace.timer.Reset(wait)
	}
	return false
}

func (p *faultPacer) saved(ref topics.ObjectRef, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	pace := cmp.Or(p.objects[ref], &faultPace{})
	pace.gap, pace.saved, pace.changed = min(max(2*pace.gap, minFaultGap), maxFaultGap), now, now
	p.objects[ref] = pace
}

func (p *faultPacer) forgetQuiet(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.objects, func(_ topics.ObjectRef, pace *faultPace) bool { return now.Sub(pace.changed) >= faultQuietPeriod })
}
