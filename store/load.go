package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/outvane/outvane/topics"
)

// errMiscount is damage that the counts do not reflect yet.
var errMiscount = fmt.Errorf("%w: it does not hold the records that it should", errDamaged)

func isDamage(err error) bool { return errors.Is(err, errDamaged) }

// isCountedDamage reports whether err is only the damage that has been counted already.
func (s *Store) isCountedDamage(err error) bool {
	return s.damaged && isDamage(err) && !errors.Is(err, errMiscount)
}

// readFailed handles a read error outside a commit.
func (s *Store) readFailed(err error) {
	if err == nil || s.isCountedDamage(err) {
		return
	}
	if isDamage(err) {
		err = s.recount()
	}
	if err != nil {
		s.diskErr = err
		s.boundMemory()
	}
}

// summary is all that a disk holds besides its records.
type summary struct {
	format    int
	header    header
	rawHeader []byte // nil if the header is missing or damaged
	runs      []run
	state     map[string][]byte
	entries   int
	damaged   bool
	readErr   error // set if a failed read is a cause of the damage
}

func readSummary(d Disk) (summary, error) {
	sum := summary{state: map[string][]byte{}}
	for _, from := range []string{"", runPrefix} {
		err := d.Scan(from, func(key string, value []byte) bool {
			sum.entries++
			if from == "" && key >= recordPrefix {
				return false
			}
			sum.damaged = !sum.add(key, value) || sum.damaged
			return true
		})
		if err != nil && !isDamage(err) {
			return summary{}, err
		}
		sum.damaged = sum.damaged || err != nil
		if errors.Is(err, errReadFailed) {
			sum.readErr = err
		}
	}
	var pending uint64
	for _, r := range sum.runs {
		pending += r.pending
	}
	consistent := sum.format == formatVersion && sum.rawHeader != nil &&
		pending == sum.header.Counts.Pending && len(sum.state) == sum.header.StateKeys
	sum.damaged = sum.damaged || sum.entries > 0 && !consistent
	return sum, nil
}

// add decodes one entry into the summary, and reports whether the entry is intact.
func (sum *summary) add(key string, value []byte) (ok bool) {
	switch {
	case key == formatKey:
		sum.format, ok = decodeFormat(value)
	case key == headerKey:
		if h, intact := decodeHeader(value); intact {
			sum.header, sum.rawHeader, ok = h, bytes.Clone(value), true
		}
	case strings.HasPrefix(key, statePrefix):
		if name, content, intact := decodeState(key, value); intact {
			sum.state[name], ok = bytes.Clone(content), true
		}
	case strings.HasPrefix(key, runPrefix):
		if r, intact := decodeRun(key, value); intact {
			sum.runs, ok = append(sum.runs, r), true
		}
	}
	return ok
}

// loadTries is how often a part of the disk must fail to be read before it counts as damaged.
const loadTries = 12

// load adds what the disk holds to what is in memory, which is nothing unless
// the disk could not be read at the start.
func (s *Store) load() error {
	sum, err := readSummary(s.disk)
	if err != nil {
		return err
	}
	if sum.format > formatVersion {
		return fmt.Errorf("format %d, where this release reads %d: %w", sum.format, formatVersion, errNewerFormat)
	}
	data, err := s.disk.ReadJournal()
	if err != nil && !errors.Is(err, errReadFailed) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err = cmp.Or(sum.readErr, err); err != nil && s.failedLoads < loadTries {
		s.failedLoads++
		return err
	}
	h := sum.header
	s.runs, s.diskBytes = sum.runs, h.Bytes
	var found readableRecords
	if sum.damaged {
		if found, err = s.readAll(true); err != nil {
			s.runs, s.diskBytes = nil, rankBytes{}
			return err
		}
	}

	s.loaded, s.header, s.commits = true, sum.rawHeader, h.Commit
	if frames := newestFrames(data); len(frames) > 0 {
		last := frames[len(frames)-1]
		s.commits = max(s.commits, last.Commit) // so that these frames never seem to follow a later commit
		if last.follows(sum) {
			h.Counts, h.Samples = last.Counts, last.Samples
			s.loadJournal(frames, slices.Concat(s.runs, found.runs))
		}
	}
	s.counts, s.samples = plus(s.counts, h.Counts), s.samples+h.Samples
	for name, value := range sum.state {
		if _, newer := s.dirtyState[name]; !newer {
			s.state[name] = value
		}
	}
	s.losses.unclean = sum.rawHeader != nil && !h.Clean
	if sum.damaged {
		s.losses.countsReset = sum.rawHeader == nil
		s.losses.damagedState = max(0, h.StateKeys-len(sum.state))
		s.countDamage(found)
	}
	return nil
}

func (s *Store) loadJournal(frames []frame, runs []run) {
	entries, lost := replay(frames, runs)
	for _, e := range entries {
		s.memoryBytes += e.size()
	}
	s.memory, s.journal.saved = append(entries, s.memory...), len(entries)
	s.countRemoved(lost, topics.DropDamaged)
	s.losses.add(losses{damage: lost > 0, damaged: lost})
}

// readableRecords is the pending records that can really be read.
type readableRecords struct {
	runs    []run
	bytes   rankBytes
	records uint64
}

// readAll reads every record. With adopt it also accepts records that s.runs does not list,
// because the list of runs may be what was damaged.
func (s *Store) readAll(adopt bool) (readableRecords, error) {
	c := readableRecords{runs: slices.Clone(s.runs)}
	for i := range c.runs {
		c.runs[i].pending = 0
	}
	err := s.disk.Scan(recordPrefix, func(key string, value []byte) bool {
		ordinal, e, ok := decodeEntry(key, value)
		if !ok {
			return true
		}
		i, listed := slices.BinarySearchFunc(c.runs, ordinal, func(r run, o uint32) int { return cmp.Compare(r.ordinal, o) })
		if !listed && !adopt {
			return true
		} else if !listed {
			c.runs = slices.Insert(c.runs, i, run{id: e.RunID, ordinal: ordinal})
		}
		if r := &c.runs[i]; r.id == e.RunID && (adopt || e.Seq <= r.last) && !r.gone.contains(e.Seq) {
			r.pending, r.last = r.pending+1, max(r.last, e.Seq)
			c.bytes.add(e.rank, e.size())
			c.records++
		}
		return true
	})
	if err != nil && !isDamage(err) {
		return readableRecords{}, err
	}
	return c, nil
}

// recount counts the records that were lost to damage. The next commit rebuilds the file.
func (s *Store) recount() error {
	found, err := s.readAll(false)
	if err == nil {
		s.countDamage(found)
	}
	return err
}

// countDamage makes the counts agree with what was found.
func (s *Store) countDamage(found readableRecords) {
	expected := s.counts.Pending - uint64(len(s.memory))
	if found.records < expected {
		s.countRemoved(expected-found.records, topics.DropDamaged)
		s.losses.damaged += expected - found.records
	} else {
		s.counts.Produced += found.records - expected
		s.counts.Pending += found.records - expected
	}
	s.losses.damage = s.losses.damage || !s.damaged || found.records < expected
	s.runs, s.diskBytes, s.damaged = found.runs, found.bytes, true
}
