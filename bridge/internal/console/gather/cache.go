package gather

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// A result stays fresh for costFactor times as long as it took to make, so that open pages take a bounded share of a core.
	costFactor = 10
	minFresh   = 3 * time.Second
	maxFresh   = time.Minute
	// staleFor is how long an expired result is still served while the next is made.
	staleFor    = 10 * time.Second
	readTimeout = time.Minute
)

var errBusy = errors.New("too many pages are reading it at once: try again")

// cache shares each result between its readers, and runs at most one read at a time for each key.
type cache[T any] struct {
	ctx  context.Context //nolint:containedctx // a read outlasts the request that began it
	size int

	mu      sync.Mutex
	entries map[string]*entry[T]
}

type entry[T any] struct {
	value   T
	err     error
	expires time.Time
	// reading is closed when the read under way ends. It is nil between reads.
	reading chan struct{}
}

func newCache[T any](ctx context.Context, size int) *cache[T] {
	return &cache[T]{ctx: ctx, size: size, entries: map[string]*entry[T]{}}
}

func (c *cache[T]) get(ctx context.Context, key string, read func(context.Context) (T, error)) (none T, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		if !c.makeRoom() {
			return none, errBusy
		}
		e = &entry[T]{}
		c.entries[key] = e
	}
	overdue := time.Since(e.expires)
	if overdue >= 0 && e.reading == nil {
		e.reading = make(chan struct{})
		go c.refresh(e, read)
	}
	if reading := e.reading; overdue >= staleFor {
		c.mu.Unlock()
		select {
		case <-reading:
		case <-ctx.Done():
		}
		c.mu.Lock()
		if e.reading == reading {
			return none, ctx.Err()
		}
	}
	return e.value, e.err
}

func (c *cache[T]) refresh(e *entry[T], read func(context.Context) (T, error)) {
	ctx, cancel := context.WithTimeout(c.ctx, readTimeout)
	defer cancel()
	start := time.Now()
	value, err := recoverRead(ctx, read)
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh := min(max(costFactor*time.Since(start), minFresh), maxFresh)
	if err != nil {
		fresh = minFresh
	}
	close(e.reading)
	e.value, e.err, e.expires, e.reading = value, err, time.Now().Add(fresh), nil
}

// recoverRead turns a panic in read into an error, as net/http does for a handler: a bug in one page must not crash the bridge.
func recoverRead[T any](ctx context.Context, read func(context.Context) (T, error)) (value T, err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("the console has a bug, which you can report: %v", panicked)
		}
	}()
	return read(ctx)
}

// makeRoom drops the idle entry that expires first, if the cache is full.
func (c *cache[T]) makeRoom() bool {
	if len(c.entries) < c.size {
		return true
	}
	var oldest *entry[T]
	var oldestKey string
	for key, e := range c.entries {
		if e.reading == nil && (oldest == nil || e.expires.Before(oldest.expires)) {
			oldest, oldestKey = e, key
		}
	}
	if oldest != nil {
		delete(c.entries, oldestKey)
	}
	return oldest != nil
}
