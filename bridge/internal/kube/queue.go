package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
)

const reconcileTimeout = time.Minute

// Queue reconciles each key that is added. A key then pauses, and all adds during
// the pause count as one, so that a burst costs a bounded number of writes.
type Queue[K comparable] struct {
	keys      *workqueue.Typed[K]
	backoff   workqueue.TypedRateLimiter[K]
	pause     time.Duration
	reconcile func(context.Context, K) error
	depth     prometheus.Gauge
	errorLog  ErrorLog
}

// NewQueue returns a queue. Reconcile must work from current state, and runs again if it fails.
func NewQueue[K comparable](c *Client, name string, pause time.Duration, reconcile func(context.Context, K) error) *Queue[K] {
	return &Queue[K]{
		keys: workqueue.NewTyped[K](), pause: pause, reconcile: reconcile,
		backoff:  workqueue.NewTypedItemExponentialFailureRateLimiter[K](100*time.Millisecond, 5*time.Second),
		depth:    c.Metrics.QueueDepth.WithLabelValues(name),
		errorLog: ErrorLog{Log: c.Log.With().Str("queue", name).Logger()},
	}
}

// Add queues a key. It never blocks.
func (q *Queue[K]) Add(key K) { q.keys.Add(key) }

// Run works the queue until ctx ends.
func (q *Queue[K]) Run(ctx context.Context, workers int) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for q.next(ctx) {
			}
		})
	}
	<-ctx.Done()
	q.keys.ShutDown()
	running.Wait()
	q.depth.Set(0)
}

func (q *Queue[K]) next(ctx context.Context) bool {
	key, shutDown := q.keys.Get()
	if shutDown || ctx.Err() != nil {
		return false
	}
	q.depth.Set(float64(q.keys.Len()))
	reconcileCtx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()

	pause := q.pause
	if err := q.reconcile(reconcileCtx, key); err != nil {
		// These only mean that the cache is behind.
		behind := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		if !behind && ctx.Err() == nil {
			q.errorLog.Failed(fmt.Sprint("writing ", key), err)
		}
		pause = max(pause, q.backoff.When(key))
		q.keys.Add(key)
	} else if q.backoff.NumRequeues(key) > 0 {
		q.backoff.Forget(key)
		q.errorLog.Worked()
	}
	time.AfterFunc(pause, func() { q.keys.Done(key) })
	return true
}

// IgnoreGone returns nil for the error of writing to an object that has vanished.
func IgnoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
