package store

import (
	"bytes"
	"slices"
)

// bbolt holds a whole transaction in memory, so big jobs go in pieces.
const (
	deletesPerWrite = 512
	copyBytes       = 256 << 10
	// deleteWrites bounds a commit's transactions of deletes, to keep it short on slow storage. The next commit deletes the rest.
	deleteWrites = 16
)

// fewRemovals is how many removals from the disk may wait while the journal is in use.
const fewRemovals = 32

// Dirty reports whether Commit has work to do. A change in the counts alone needs no commit.
func (s *Store) Dirty() bool {
	return len(s.memory) > 0 || len(s.dirtyState) > 0 || s.hasGone() || s.journal.outdated || s.needsRepair()
}

// WantsCommit reports whether there is work that the journal cannot do. While the journal is in use,
// a few removals may wait: otherwise, on a slow link, each commit would leave work for another.
func (s *Store) WantsCommit() bool {
	canWait := s.journal.saved > 0 && -s.journal.removedOnDisk.Pending <= fewRemovals
	return len(s.dirtyState) > 0 || s.hasGone() && !canWait || s.needsRepair()
}

func (s *Store) needsRepair() bool { return s.diskErr != nil || s.damaged || !s.loaded }

func (s *Store) hasGone() bool {
	return slices.ContainsFunc(s.runs, func(r run) bool { return len(r.gone) > 0 })
}

// Commit writes new records, removals, counts and state in one transaction, and then thins,
// deletes and compacts as needed. After an error the store goes on in memory, and stays
// dirty so that a later Commit tries again.
func (s *Store) Commit() error {
	if s.closed {
		return errClosed
	}
	if !s.Dirty() {
		return nil
	}
	s.diskErr = s.commit()
	s.boundMemory()
	return s.diskErr
}

func (s *Store) commit() error {
	if !s.loaded {
		if err := s.load(); err != nil {
			return err
		}
	}
	err := s.write()
	if isDamage(err) {
		if err = s.recount(); err == nil {
			err = s.write()
		}
	}
	return err
}

func (s *Store) write() error {
	if !s.damaged {
		if err := s.verifyDisk(); err != nil {
			return err
		}
	}
	if err := s.writeChanges(); err != nil {
		return err
	}
	if err := s.boundDisk(); err != nil {
		return err
	}
	for i := 0; i < deleteWrites && s.hasGone(); i++ {
		if err := s.update(); err != nil {
			return err
		}
	}
	// On a full disk there may be room only now, after the deletes.
	_, err := s.shrink()
	return err
}

func (s *Store) writeChanges() error {
	if s.damaged {
		return s.rebuild()
	}
	if done, err := s.shrink(); done || err != nil {
		return err
	}
	return s.update()
}

// shrink commits to a new file if the old one is mostly empty, since bbolt never shrinks a file.
// If there is no room for a new file the old one stays in use, so only damage is an error.
func (s *Store) shrink() (done bool, err error) {
	if !s.oversized() {
		return false, nil
	}
	if err = s.rebuild(); isDamage(err) {
		return false, err
	}
	return err == nil, nil
}

func (s *Store) oversized() bool {
	size, live := s.disk.Size(), s.diskBytes.total()+s.memoryBytes
	for name, value := range s.state {
		if size <= max(1<<20, 16*live) {
			break // this runs on every commit, which seldom needs the whole sum
		}
		live += int64(len(name)+len(value)) + 32
	}
	return size > max(1<<20, 16*live)
}

// verifyDisk notices a disk that is not as the last commit left it: a file was
// removed or swapped, or a write that failed went through after all.
func (s *Store) verifyDisk() error {
	value, err := s.read(headerKey)
	if err != nil {
		return err
	}
	if !bytes.Equal(value, s.header) {
		return errDamaged
	}
	if !s.closed {
		return nil
	}
	// Close is the last chance to rewrite damaged state from memory, and nothing else reads the state back.
	sum, err := readSummary(s.disk)
	if sum.damaged {
		return errDamaged
	}
	return err
}

func (s *Store) read(key string) (value []byte, err error) {
	err = s.disk.Scan(key, func(found string, v []byte) bool {
		if found == key {
			value = bytes.Clone(v)
		}
		return false
	})
	return value, err
}

// draft is a commit being prepared. The store changes only once the draft is written.
type draft struct {
	batch map[string][]byte
	runs  []run
	bytes rankBytes
}

func (s *Store) newDraft() *draft {
	return &draft{batch: map[string][]byte{}, runs: slices.Clone(s.runs), bytes: s.diskBytes}
}

// update commits in place. Gone records beyond deletesPerWrite stay listed in their runs, for the next update.
func (s *Store) update() error {
	d := s.newDraft()
	for i := 0; i < len(d.runs) && len(d.batch) < deletesPerWrite; i++ {
		r := &d.runs[i]
		if len(r.gone) == 0 {
			continue
		}
		var rest spans
		err := s.visit(*r, r.gone, func(e entry) bool {
			if len(d.batch) == deletesPerWrite {
				rest = r.gone.within(e.Seq, r.last)
				return false
			}
			d.batch[recordKey(r.ordinal, e.Seq)] = nil
			return true
		})
		if err != nil {
			return err
		}
		r.gone, r.changed = rest, true
	}
	s.fillDraft(d, s.header == nil)
	if err := s.disk.Write(d.batch); err != nil {
		return err
	}
	s.applyDraft(d)
	return nil
}

// rebuild commits by copying what is pending to a new file.
func (s *Store) rebuild() error {
	d := s.newDraft()
	for i := range d.runs {
		d.runs[i].gone, d.runs[i].changed = nil, true
	}
	s.fillDraft(d, true)
	err := s.disk.Replace(s.damaged, func(write func(map[string][]byte) error) error {
		if err := s.copyRecords(write); err != nil {
			return err
		}
		return write(d.batch)
	})
	if err == nil {
		s.applyDraft(d)
	}
	return err
}

func (s *Store) copyRecords(write func(map[string][]byte) error) (writeErr error) {
	batch, size := map[string][]byte{}, int64(0)
	readErr := s.eachOnDisk(everySeq, func(r *run, e entry) bool {
		key := recordKey(r.ordinal, e.Seq)
		batch[key] = e.encode(key)
		if size += e.size(); size >= copyBytes {
			writeErr = write(batch)
			batch, size = map[string][]byte{}, 0
		}
		return writeErr == nil
	})
	switch {
	case writeErr != nil:
		return writeErr
	case readErr != nil && !s.isCountedDamage(readErr):
		return readErr
	case len(batch) > 0:
		return write(batch)
	}
	return nil
}

// fillDraft adds to a draft the records in memory, the changed runs and state, and the header. An empty disk gets all the state.
func (s *Store) fillDraft(d *draft, emptyDisk bool) {
	for _, e := range s.memory {
		r := d.run(e.RunID)
		r.pending, r.last, r.changed = r.pending+1, max(r.last, e.Seq), true
		key := recordKey(r.ordinal, e.Seq)
		d.batch[key] = e.encode(key)
		d.bytes.add(e.rank, e.size())
	}
	kept := d.runs[:0]
	for _, r := range d.runs {
		if r.pending == 0 && len(r.gone) == 0 {
			d.batch[r.key()] = nil
			continue
		}
		if r.changed {
			d.batch[r.key()], r.changed = r.encode(), false
		}
		kept = append(kept, r)
	}
	d.runs = kept

	for name := range s.dirtyState {
		d.batch[stateKey(name)] = nil
		if value, held := s.state[name]; held {
			d.batch[stateKey(name)] = encodeState(name, value)
		}
	}
	if emptyDisk {
		for name, value := range s.state {
			d.batch[stateKey(name)] = encodeState(name, value)
		}
		d.batch[formatKey] = encodeFormat(formatVersion)
	}
	d.batch[headerKey] = header{
		Commit: s.commits + 1, Clean: s.closed, Counts: s.counts,
		Samples: s.samples, StateKeys: len(s.state), Bytes: d.bytes,
	}.encode()
}

// run returns the run with this id, which it adds if need be.
func (d *draft) run(id string) *run {
	var highest uint32
	for i := range slices.Backward(d.runs) {
		if d.runs[i].id == id {
			return &d.runs[i]
		}
		highest = max(highest, d.runs[i].ordinal)
	}
	d.runs = append(d.runs, run{id: id, ordinal: highest + 1})
	return &d.runs[len(d.runs)-1]
}

func (s *Store) applyDraft(d *draft) {
	s.runs, s.diskBytes, s.header = d.runs, d.bytes, d.batch[headerKey]
	s.memory, s.memoryBytes, s.journal = nil, 0, journal{}
	clear(s.dirtyState)
	s.commits++
	s.damaged = false
}
