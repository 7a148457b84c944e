// Package memdisk is a store.Disk in memory, for tests and simulations.
//
// A Disk outlives the stores that use it. To cut the power, drop a store without
// closing it and make another over the same Disk.
package memdisk

import (
	"bytes"
	"maps"
	"slices"
)

// Disk is an ordered map that fails on demand. It is not safe for concurrent use.
type Disk struct {
	keys     []string // sorted
	values   map[string][]byte
	journal  []byte
	writeErr error
	readErr  error
	writes   int
}

// New returns an empty disk.
func New() *Disk { return &Disk{values: map[string][]byte{}} }

// Fail makes every write return err, as on a full or read-only disk. A nil err ends the failure.
func (d *Disk) Fail(err error) { d.writeErr = err }

// FailReads makes every read return err. A nil err ends the failure.
func (d *Disk) FailReads(err error) { d.readErr = err }

// Writes counts the writes that have succeeded.
func (d *Disk) Writes() int { return d.writes }

// Scan implements store.Disk.
func (d *Disk) Scan(from string, yield func(key string, value []byte) bool) error {
	if d.readErr != nil {
		return d.readErr
	}
	start, _ := slices.BinarySearch(d.keys, from)
	for _, key := range d.keys[start:] {
		if !yield(key, d.values[key]) {
			break
		}
	}
	return nil
}

// Write implements store.Disk.
func (d *Disk) Write(batch map[string][]byte) error {
	if d.writeErr != nil {
		return d.writeErr
	}
	for _, key := range slices.Sorted(maps.Keys(batch)) {
		d.set(key, batch[key])
	}
	d.writes++
	return nil
}

func (d *Disk) set(key string, value []byte) {
	i, found := slices.BinarySearch(d.keys, key)
	switch {
	case value != nil:
		if !found {
			d.keys = slices.Insert(d.keys, i, key)
		}
		d.values[key] = bytes.Clone(value)
	case found:
		d.keys = slices.Delete(d.keys, i, i+1)
		delete(d.values, key)
	}
}

// Replace implements store.Disk. It never keeps a copy of the old contents.
func (d *Disk) Replace(_ bool, fill func(write func(batch map[string][]byte) error) error) error {
	if d.writeErr != nil {
		return d.writeErr
	}
	next := New()
	if err := fill(next.Write); err != nil {
		return err
	}
	d.keys, d.values = next.keys, next.values
	d.writes++
	return nil
}

// ReadJournal implements store.Disk.
func (d *Disk) ReadJournal() ([]byte, error) { return bytes.Clone(d.journal), d.readErr }

// WriteJournal implements store.Disk.
func (d *Disk) WriteJournal(offset int64, data []byte) error {
	if d.writeErr != nil {
		return d.writeErr
	}
	d.journal = append(d.journal, make([]byte, max(0, int(offset)+len(data)-len(d.journal)))...)
	copy(d.journal[offset:], data)
	d.writes++
	return nil
}

// Clone returns what a power cut would leave just now, on a disk that works.
func (d *Disk) Clone() *Disk {
	return &Disk{keys: slices.Clone(d.keys), values: maps.Clone(d.values), journal: bytes.Clone(d.journal)}
}

// Size implements store.Disk. It is zero, because there is never space to reclaim.
func (d *Disk) Size() int64 { return 0 }

// Close implements store.Disk. The disk stays usable.
func (d *Disk) Close() error { return nil }
