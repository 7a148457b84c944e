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

const passTimeout = time.Minute

// Queue runs a pass for each key that is added. After its pass a key waits, and
// adds meanwhile merge into one, so that a burst costs a bounded number of writes.
type Queue[K comparable] struct {
	keys     *workqueue.Typed[K]
	backoff  workqueue.TypedRateLimiter[K]
	rest     time.Duration
	pass     func(context.Context, K) error
	depth    prometheus.Gauge
	errorLog ErrorLog
}

// NewQueue returns a queue whose pass works from current state. A pass that fails runs again.
func NewQueue[K comparable](c *Client, name string, rest time.Duration, pass func(context.Context, K) error) *Queue[K] {
	return &Queue[K]{
		keys: workqueue.NewTyped[K](), rest: rest, pass: pass,
		backoff:  workqueue.NewTypedItemExponentialFailureRateLimiter[K](100*time.Millisecond, 5*time.Second),
		depth:    c.Metrics.QueueDepth.WithLabelValues(name),
		errorLog: ErrorLog{Log: c.Log.With().Str("queue", name).Logger()},
	}
}

// Add asks for a pass. It never blocks.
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
	passCtx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	rest := q.rest
	if err := q.pass(passCtx, key); err != nil {
		// These only mean that the cache is behind.
		behind := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		if !behind && ctx.Err() == nil {
			q.errorLog.Failed(fmt.Sprint("writing ", key), err)
		}
		rest = max(rest, q.backoff.When(key))
		q.keys.Add(key)
	} else if q.backoff.NumRequeues(key) > 0 {
		q.backoff.Forget(key)
		q.errorLog.Worked()
	}
	time.AfterFunc(rest, func() { q.keys.Done(key) })
	return true
}

// IgnoreGone returns nil for the error of writing to an object that has vanished.
func IgnoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
