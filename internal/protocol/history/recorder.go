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
	// Sink may be nil. Records are then acked as they arrive, and counted as discarded.
	Sink          Sink
	UnpackedBytes int
	// Totals, if set, replaces the counters in a record with the bridge's totals, before the sink gets it.
	Totals func(Record) Record
	// Event, if set, is called for each event, perhaps more than once. It must not block.
	Event   func(device string, event topics.Event)
	Metrics *metrics.Metrics
	Now     func() time.Time
}

const (
	// backlogQueue bounds the batches that wait for the sink. Past it, records wait on the devices.
	backlogQueue = 256
	// backlogsInSink is how many parsed batches may wait for a slow sink, while others are parsed.
	backlogsInSink = 4
)

// Recorder takes records from the MQTT handler without blocking it.
type Recorder struct {
	o       Options
	live    *liveQueue
	backlog chan batch
	// parsing is a semaphore for half of the cores, so that backlogs leave the rest to live messages.
	parsing chan struct{}

	mu      sync.Mutex
	out     mqtt.Publisher
	batches batches
}

type liveRecord struct {
	Record
	at time.Time
}

// NewRecorder returns a recorder, which does its work in [Recorder.Run].
func NewRecorder(o Options) *Recorder {
	r := &Recorder{o: o, backlog: make(chan batch, backlogQueue), live: newLiveQueue(), batches: batches{behind: map[string][]batch{}}}
	r.parsing = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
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
	// Live records have their own workers, so backlogs never delay them.
	for range liveWorkers {
		workers.Go(func() { work(ctx, r.live.due, func(ctx context.Context, _ struct{}) { r.storeLive(ctx) }) })
	}
	for range cap(r.parsing) + backlogsInSink {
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
	r.storeLive(ctx)
	for len(r.backlog) > 0 {
		r.storeBatch(ctx, <-r.backlog)
	}
}

func (r *Recorder) store(ctx context.Context, records []Record) []Result {
	if r.o.Sink == nil || len(records) == 0 {
		results := make([]Result, len(records))
		for i := range results {
			results[i].Outcome = Stored
		}
		return results
	}
	if r.o.Totals != nil {
		for i := range records {
			records[i] = r.o.Totals(records[i])
		}
	}
	results := r.o.Sink.Store(ctx, records)
	for _, v := range results {
		// Devices keep retrying records that are too old for as long as they hold any. Counting those would hide an outage.
		if v.Outcome != Stored && v.Refused != topics.RefusedOld {
			r.o.Metrics.SinkErrors.Inc()
			break
		}
	}
	for i, record := range records {
		if results[i].Outcome == Stored && record.Sample != nil && record.Sample.Partial {
			results[i].Outcome = Partial
		}
	}
	return results
}

func (r *Recorder) noteEvent(record Record) {
	if record.Event != nil && r.o.Event != nil {
		r.o.Event(record.Device, *record.Event)
	}
}
