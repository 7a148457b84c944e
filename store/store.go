// Package store keeps an agent's buffer and its latest state.
//
// Changes are made in memory and reach the disk with a [Write], so a record that is acked
// promptly is never written. A full buffer is thinned: samples are dropped evenly across time.
// A failing disk is replaced by bounded memory, and a damaged file is rebuilt. Every record
// that is lost in these ways is counted in [Store.Counts].
//
// A Store is not safe for concurrent use. It has no goroutines, clock or
// randomness: the same calls give the same results.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/outvane/outvane/store/internal/boltfile"
	"github.com/outvane/outvane/topics"
)

var (
	errLocked      = boltfile.ErrLocked
	errNewerFormat = errors.New("the buffer was written by a newer release: upgrade the agent, or move the file away to start with an empty one")

	errDamaged    = boltfile.ErrDamaged
	errReadFailed = boltfile.ErrReadFailed
	errClosed     = errors.New("the store is closed")
)

// Disk is an ordered map of keys to values that outlives a Store. [Open] uses a bbolt file.
// Simulated devices have a Disk in memory.
//
// Keys are binary, and compare byte by byte. A Disk changes no value that it is
// given. It need not look for damage: the store checks what it reads, and counts
// what is missing. An error means that the disk is out of use for now.
type Disk interface {
	// Scan yields the entries from a key on, in order, until yield returns false.
	// A value need be valid only during the call.
	Scan(from string, yield func(key string, value []byte) bool) error
	// Write applies all of a batch, durably, or none of it. A nil value deletes.
	Write(batch map[string][]byte) error
	// Replace swaps the whole content for the batches that fill writes, or changes nothing.
	// fill scans the old content, and calls write from within Scan's yield. setAside
	// says that the old content is damaged, and worth keeping for diagnosis.
	Replace(setAside bool, fill func(write func(batch map[string][]byte) error) error) error
	// ReadJournal returns the journal: a byte array that is kept beside the map. It is empty at first.
	ReadJournal() ([]byte, error)
	// WriteJournal durably overwrites or extends the journal. A power cut may leave data partly written.
	WriteJournal(offset int64, data []byte) error
	// Size is the bytes in use, some of which Replace may reclaim. It may be zero.
	Size() int64
	// Close is called by [Store.Close].
	Close() error
}

const (
	defaultMaxBytes = 64 << 20
	maxMemoryBytes  = 4 << 20
)

// Options bound a store.
type Options struct {
	// MaxBytes bounds the records, each of which counts as its payload, its run id
	// and 19 bytes. Zero means 64 MiB. While the disk fails, memory holds 4 MiB at most.
	MaxBytes int64

	memoryBytes int64 // tests lower the 4 MiB
}

// Store is a buffer of records and a map of state.
type Store struct {
	disk Disk
	opts Options

	counts  topics.BufferCounts
	samples uint64 // how many were ever appended; it decides the next sample's rank
	losses  losses

	runs        []run // those with records on the disk, oldest first
	diskBytes   rankBytes
	memory      []entry // records since the last commit, oldest first
	memoryBytes int64
	deferred    map[string]spans // by run id
	withheld    []string         // run ids
	journal     journal
	writing     *Write // nil unless a write is in progress

	state      map[string][]byte
	dirtyState map[string]struct{}

	commits     uint64
	header      []byte // as the disk should have it
	diskErr     error  // stays set until a commit succeeds
	loaded      bool   // the disk has been read
	failedLoads int
	damaged     bool // the next commit must rebuild the file
	closed      bool
}

// Open opens the store in dir, creating both if need be. A disk that is full,
// read-only or failing is no error here: see [Store.Health].
func Open(dir string, o Options) (*Store, error) {
	file, err := boltfile.Open(dir)
	if err != nil {
		return nil, openError(dir, err)
	}
	s, err := New(file, o)
	if err != nil {
		file.Close()
		return nil, openError(dir, err)
	}
	return s, nil
}

// Remove deletes the buffer in dir, which no store may have open.
func Remove(dir string) error { return boltfile.Remove(dir) }

func openError(dir string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("data directory %q: %w: let the agent's user write to it and its files, or choose another", dir, err)
	}
	return fmt.Errorf("data directory %q: %w", dir, err)
}

// New is [Open] over any disk. After an error, the disk is still the caller's to close.
func New(d Disk, o Options) (*Store, error) {
	if o.MaxBytes < 0 {
		return nil, errors.New("the buffer size is negative: give a number of bytes, or zero for the default")
	}
	o.MaxBytes = cmp.Or(o.MaxBytes, defaultMaxBytes)
	o.memoryBytes = cmp.Or(o.memoryBytes, min(maxMemoryBytes, o.MaxBytes))
	s := &Store{disk: d, opts: o, deferred: map[string]spans{}, state: map[string][]byte{}, dirtyState: map[string]struct{}{}}
	// The first commit loads the disk and marks it as in use.
	err := s.Commit()
	if errors.Is(err, errNewerFormat) || errors.Is(err, errLocked) || errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	return s, nil
}

// Close commits, marks a clean stop and releases the disk. Closing again does nothing.
func (s *Store) Close() error {
	if s.closed {
		return nil
	}
	s.closed = true
	return errors.Join(s.commit(), s.disk.Close())
}

// Health says how near the store is to losing records.
type Health struct {
	// Fill runs from 0 to 1. At 1 thinning starts, and takes it back to 0.9.
	// While the disk fails or is being written, it covers the bound on memory too.
	Fill float64
	// DiskError is why the disk is out of use, until a commit succeeds.
	DiskError error
}

// Health returns the store's health now.
func (s *Store) Health() Health {
	inMemory := s.memoryBytes
	if s.writing != nil {
		inMemory += s.writing.bytes
	}
	fill := float64(s.diskBytes.total()+inMemory) / float64(s.opts.MaxBytes)
	if s.diskErr != nil || s.writing != nil {
		fill = max(fill, float64(s.memoryBytes)/float64(s.opts.memoryBytes))
	}
	return Health{Fill: min(fill, 1), DiskError: s.diskErr}
}

// Loaded reports whether the disk has been read. Until then the state and the
// counts lack what it holds, and each commit tries to read it again.
func (s *Store) Loaded() bool { return s.loaded }
