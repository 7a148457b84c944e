// Package builtin keeps history on the bridge's own disk, in Prometheus's TSDB, and
// queries it with Prometheus's PromQL engine. A write returns once it is synced.
package builtin

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"
)

// The defaults of [Options].
const (
	DefaultRetention       = 30 * 24 * time.Hour
	DefaultMaxSeries       = 2_000_000
	DefaultMaxDeviceSeries = 20_000
)

// Options configure a [Store]. Only Dir and Fleet are needed.
type Options struct {
	Dir, Fleet string
	Retention  time.Duration
	// RetentionBytes is half of the file system if it is 0.
	RetentionBytes int64
	// MaxSeries and MaxDeviceSeries bound the series in memory.
	MaxSeries, MaxDeviceSeries int
	Registerer                 prometheus.Registerer
	Log                        zerolog.Logger
	Now                        func() time.Time

	// Tests stand in for the disk with these.
	syncFile  func(*os.File) error
	diskSpace func(dir string) (space, error)
}

// Store is a history.Sink, a storage.Queryable and a storage.Appendable.
type Store struct {
	o       Options
	lock    *os.File
	engine  engine
	metrics *metrics
	// removedUntil is the end of the newest block that was removed to keep to RetentionBytes.
	removedUntil atomic.Int64
	backingUp    sync.Mutex

	tooOldLog, limitLog rate.Sometimes

	opened chan struct{} // closed after the first attempt to open the database
	wake   chan struct{} // asks for maintenance
	stop   context.CancelFunc
	done   chan struct{}

	mu     sync.Mutex
	db     *database // nil while it is not open
	outage error     // why writes fail; nil while they work
}

var (
	errOpening = errors.New("the history store is reading its write-ahead log")
	errClosed  = errors.New("the history store is closed")
)

// Open locks the directory and checks its format. The database opens in the background, since
// that can take minutes, or must wait for a full disk, while the bridge has other work.
func Open(o Options) (*Store, error) {
	s, err := newStore(o)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	go s.run(ctx)
	return s, nil
}

func newStore(o Options) (*Store, error) {
	o.Retention = cmp.Or(o.Retention, DefaultRetention)
	o.MaxSeries, o.MaxDeviceSeries = cmp.Or(o.MaxSeries, DefaultMaxSeries), cmp.Or(o.MaxDeviceSeries, DefaultMaxDeviceSeries)
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.syncFile == nil {
		o.syncFile = (*os.File).Sync
	}
	if o.diskSpace == nil {
		o.diskSpace = diskSpace
	}
	lock, err := lockDir(o.Dir)
	if err != nil {
		return nil, err
	}
	disk, err := o.diskSpace(o.Dir)
	if err = cmp.Or(err, checkFormat(o.Dir)); err != nil {
		lock.Close()
		return nil, err
	}
	o.RetentionBytes = cmp.Or(o.RetentionBytes, disk.total/2)
	s := &Store{
		o: o, lock: lock, engine: newEngine(), outage: errOpening,
		opened: make(chan struct{}), wake: make(chan struct{}, 1), done: make(chan struct{}),
	}
	s.tooOldLog.Interval, s.limitLog.Interval = 10*time.Minute, 10*time.Minute
	s.metrics = newMetrics(s)
	return s, nil
}

// Close waits for the writes and queries in progress, and unlocks the directory.
func (s *Store) Close() error {
	s.stop()
	<-s.done
	return errors.Join(s.closeDatabase(errClosed), s.engine.Close(), s.lock.Close())
}

// Err says why the store takes no writes, or is nil.
func (s *Store) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outage
}

// openingWait lets a small store open without its first callers noticing.
const openingWait = 5 * time.Second

// acquire returns the database, which stays open until the caller's release.
func (s *Store) acquire(ctx context.Context) (*database, error) {
	select {
	case <-s.opened:
	case <-ctx.Done():
	case <-time.After(openingWait):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		return nil, s.outage
	}
	s.db.users.Add(1)
	return s.db, nil
}

func (s *Store) closeDatabase(why error) error {
	s.mu.Lock()
	db := s.db
	s.db, s.outage = nil, why
	s.mu.Unlock()
	if db == nil {
		return nil
	}
	db.users.Wait()
	return db.close()
}

// setOutage logs each outage once, and its end. It takes nil when writes work.
func (s *Store) setOutage(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasDown := s.outage != nil && !errors.Is(s.outage, errOpening)
	switch {
	case err != nil && !wasDown:
		s.o.Log.Error().Err(err).Str("dir", s.o.Dir).Msg("the history store takes no records, so devices keep them; it starts again by itself once the disk works")
	case err == nil && wasDown:
		s.o.Log.Info().Msg("the history store takes records again")
	}
	s.outage = err
}

func (s *Store) askForMaintenance() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
