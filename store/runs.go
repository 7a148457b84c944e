package store

import (
	"bytes"
	"errors"
	"slices"
)

var errWriting = errors.New("the disk is being written")

// LastOfEachRun returns the last pending record, deferred or not, of each run, oldest
// first. It reads few other records. With an error it returns no records.
func (s *Store) LastOfEachRun() (records []Record, err error) {
	if s.writing != nil {
		return nil, errWriting
	}
	for _, r := range s.runs {
		if r.pending == 0 {
			continue
		}
		last, err := s.lastOf(r)
		if err != nil {
			s.readFailed(err)
			return nil, err
		}
		records = append(records, last)
	}
	for i, e := range s.memory {
		if i+1 == len(s.memory) || s.memory[i+1].RunID != e.RunID {
			e.Payload = bytes.Clone(e.Payload)
			records = append(slices.DeleteFunc(records, func(r Record) bool { return r.RunID == e.RunID }), e.Record)
		}
	}
	return records, nil
}

// lastOf scans ever wider ranges at the end of the run, since a disk scans only forwards, and thinning may have removed the last seqs.
func (s *Store) lastOf(r run) (last Record, err error) {
	for width := uint64(0); ; width = min(4*width+1, r.last) {
		err = s.visit(r, r.held().within(r.last-width, r.last), func(e entry) bool {
			last = e.Record
			last.Payload = bytes.Clone(e.Payload)
			return true
		})
		if err != nil || last.Seq > 0 {
			return last, err
		} else if width == r.last {
			return last, errMiscount
		}
	}
}

// Withhold makes [Store.Pending] skip whole runs. Each call replaces the list of runs.
func (s *Store) Withhold(runIDs ...string) { s.withheld = slices.Clone(runIDs) }

// WithholdAllBut withholds every run that has records, except runID.
func (s *Store) WithholdAllBut(runID string) {
	s.withheld = nil
	for _, run := range s.extents() {
		if run.RunID != runID {
			s.withheld = append(s.withheld, run.RunID)
		}
	}
}
