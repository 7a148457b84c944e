package history

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

// Options configure a [Recorder].
type Options struct {
	Fleet string
	// Sink may be nil, and records are then acked as they are heard.
	Sink          Sink
	UnpackedBytes int
	// Event, if set, is told of each event, perhaps more than once. It must not block.
	Event   func(device string, event topics.Event)
	Metrics *metrics.Metrics
	Now     func() time.Time
}

// Bounds on what waits for the sink. Past them, records wait on the devices.
const (
	liveQueue          = 20_000
	liveQueuePerDevice = 64
	liveBatch          = 1000
	backlogQueue       = 256
)

// Recorder takes records from the MQTT handler without blocking it.
type Recorder struct {
	o       Options
	live    chan heard
	backlog chan batch
	// parsing has a place for half of the cores, so that backlogs leave the rest to live messages.
	parsing chan struct{}

	mu          sync.Mutex
	out         mqtt.Publisher
	liveWaiting map[string]int  // by device
	draining    map[string]bool // devices with a batch in the queue or in hand
}

type heard struct {
	Record
	at time.Time
}

type batch struct {
	device  string
	payload []byte
}

// NewRecorder returns a recorder, which does its work in [Recorder.Run].
func NewRecorder(o Options) *Recorder {
	r := &Recorder{o: o, backlog: make(chan batch, backlogQueue), liveWaiting: map[string]int{}, draining: map[string]bool{}}
	r.parsing = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	if o.Sink != nil {
		r.live = make(chan heard, liveQueue)
	}
	return r
}

// Attach sets the connection on which acks go out.
func (r *Recorder) Attach(out mqtt.Publisher) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.out = out
}

// Run works the queues until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	var workers sync.WaitGroup
	// One worker keeps each device's live samples in order, and backlogs never delay it.
	workers.Go(func() { work(ctx, r.live, r.storeLive) })
	for range cap(r.parsing) + 1 { // one can wait for the sink meanwhile
		workers.Go(func() { work(ctx, r.backlog, r.storeBatch) })
	}
	workers.Wait()
}

func work[T any](ctx context.Context, queue <-chan T, do func(context.Context, T)) {
	for {
		select {
		case <-ctx.Done():
			return
		case item := <-queue:
			do(ctx, item)
		}
	}
}

// Flush does the queued work on the caller's goroutine, in place of [Recorder.Run].
func (r *Recorder) Flush(ctx context.Context) {
	for len(r.live) > 0 {
		r.storeLive(ctx, <-r.live)
	}
	for len(r.backlog) > 0 {
		r.storeBatch(ctx, <-r.backlog)
	}
}

func (r *Recorder) store(ctx context.Context, records []Record) []Result {
	if r.o.Sink == nil || len(records) == 0 {
		verdicts := make([]Result, len(records))
		for i := range verdicts {
			verdicts[i].Outcome = Stored
		}
		return verdicts
	}
	verdicts := r.o.Sink.Store(ctx, records)
	for _, v := range verdicts {
		// Trials of old records go on for as long as devices hold any, and would hide an outage.
		if v.Outcome != Stored && v.Refused != topics.RefusedOld {
			r.o.Metrics.SinkErrors.Inc()
			break
		}
	}
	return verdicts
}

func (r *Recorder) noteEvent(record Record) {
	if record.Event != nil && r.o.Event != nil {
		r.o.Event(record.Device, *record.Event)
	}
}
