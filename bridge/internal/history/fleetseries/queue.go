package fleetseries

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/outvane/outvane/bridge/internal/history/series"
)

const (
	// maxQueuedPoints is about 20 MiB: a day for 100 devices, or 15 minutes for 10,000. With the refreshes dropped, it lasts far longer.
	maxQueuedPoints = 300_000
	maxWritePoints  = 20_000
	retryPause      = 2 * time.Second
	// closeTimeout is how long a bridge that stops waits for the store.
	closeTimeout = 2 * time.Second
	logInterval  = 10 * time.Minute
)

// queue holds points while the store is unavailable. Unlike records, they have no copy on a device.
type queue struct {
	writer series.Writer
	log    zerolog.Logger
	wake   chan struct{}

	failureLog, refusalLog, fullLog rate.Sometimes

	mu        sync.Mutex
	parts     []part // oldest first
	points    int
	maxPoints int
	closed    bool
	// overflow says that changes were dropped, and mayHaveLost that the store may have lost some.
	overflow, mayHaveLost bool
}

type part struct {
	points  []series.Point
	changes bool
}

func newQueue(writer series.Writer, log zerolog.Logger) *queue {
	q := &queue{writer: writer, log: log, wake: make(chan struct{}, 1), maxPoints: maxQueuedPoints}
	q.failureLog.Interval, q.refusalLog.Interval, q.fullLog.Interval = logInterval, logInterval, logInterval
	return q
}

func (q *queue) add(points []series.Point, changes bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(points) == 0 {
		return
	}
	if q.points > q.maxPoints {
		q.makeRoom()
	}
	// Later changes come with a point of recordingMetric, which would claim that the dropped ones were written.
	if q.overflow && changes {
		return
	}
	for chunk := range slices.Chunk(points, maxWritePoints) {
		q.parts, q.points = append(q.parts, part{chunk, changes}), q.points+len(chunk)
	}
	q.signal()
}

// makeRoom drops the oldest refreshes. Only if that is not enough does it drop the changes, whose period then counts as unknown.
func (q *queue) makeRoom() {
	q.parts = slices.DeleteFunc(q.parts, func(p part) bool {
		drop := !p.changes && q.points > q.maxPoints
		if drop {
			q.points -= len(p.points)
		}
		return drop
	})
	if q.points > q.maxPoints {
		q.parts, q.points, q.overflow = nil, 0, true
	}
	q.fullLog.Do(func() {
		q.log.Warn().Msg("the history store has been unavailable for too long, so outvane_device_up and the bridge's other series will have a gap")
	})
}

func (q *queue) takeOverflow() bool    { return q.takeFlag(&q.overflow) }
func (q *queue) takeMayHaveLost() bool { return q.takeFlag(&q.mayHaveLost) }

func (q *queue) takeFlag(flag *bool) (was bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	was, *flag = *flag, false
	return was
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.signal()
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// take returns the oldest points, and whether more may come.
func (q *queue) take() (points []series.Point, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := 0
	for ; n < len(q.parts) && len(points)+len(q.parts[n].points) <= maxWritePoints; n++ {
		points = append(points, q.parts[n].points...)
	}
	q.parts, q.points = slices.Delete(q.parts, 0, n), q.points-len(points)
	return points, !q.closed
}

// run writes until the queue is closed and empty, or until closeTimeout after stop is done.
func (q *queue) run(stop context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	go func() {
		<-stop.Done()
		select {
		case <-ctx.Done():
		case <-time.After(closeTimeout):
			cancel()
		}
	}()
	for {
		switch points, open := q.take(); {
		case len(points) > 0:
			if !q.write(ctx, stop, points) {
				return
			}
		case !open:
			return
		default:
			<-q.wake
		}
	}
}

// write retries until the store has taken or refused the points. Once stop is done, it tries only once more.
func (q *queue) write(ctx, stop context.Context, points []series.Point) (answered bool) {
	for {
		last := stop.Err() != nil
		err := q.writer.Write(ctx, points)
		if err == nil {
			return true
		}
		q.mu.Lock()
		q.mayHaveLost = true
		q.mu.Unlock()
		switch {
		case errors.Is(err, series.ErrRefused):
			q.refusalLog.Do(func() { q.log.Warn().Err(err).Msg("some of the bridge's own series are not stored") })
			return true
		case last:
			q.log.Warn().Err(err).Msg("the bridge stops before the history store has all of its own series, so they will have a gap")
			return false
		}
		q.failureLog.Do(func() { q.log.Warn().Err(err).Msg("the bridge's own series wait for the history store") })
		select {
		case <-stop.Done():
		case <-time.After(retryPause):
		}
	}
}
