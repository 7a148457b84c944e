package store

import (
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/outvane/outvane/topics"
)

// The journal is a copy on the disk of the records in memory, so that they survive a crash for the
// price of writing one page. It is a sequence of frames, which starts again after each commit.
// The file is overwritten and never truncated, so the file system has no new sizes to record.
const (
	journalBytes = 256 << 10
	// frameAlign gives each frame pages of its own, so that a torn write cannot harm an earlier one.
	frameAlign = 4096
	frameKey   = "j"
)

// journal tracks the journal file since the last commit.
type journal struct {
	end      int64
	saved    int  // the file holds the first saved records of Store.memory
	outdated bool // the file lists a record that is no longer pending
	// removedOnDisk is the change in the counts from acks and drops of committed records. Only a commit can make it durable.
	removedOnDisk topics.BufferCounts
}

// frame is one write to the journal.
type frame struct {
	// Commit and Checksum identify the header of the commit that the frame follows.
	Commit   uint64              `json:"commit"`
	Checksum uint32              `json:"checksum"`
	Counts   topics.BufferCounts `json:"accounts"`
	Samples  uint64              `json:"samples"`
	// Pending are the records of this and earlier frames that still wait.
	Pending []topics.Range `json:"pending"`

	entries []entry
}

func (f frame) encode() []byte {
	head, _ := json.Marshal(f) // text and integers cannot fail
	body := appendText(nil, string(head))
	for _, e := range f.entries {
		body = binary.BigEndian.AppendUint64(append(body, e.rank), e.Seq)
		body = appendText(appendText(body, e.RunID), string(e.Payload))
	}
	data := appendText(nil, string(appendChecksum(frameKey, body)))
	return append(data, make([]byte, aligned(len(data))-len(data))...)
}

func aligned(size int) int { return (size + frameAlign - 1) / frameAlign * frameAlign }

// decodeFrame reads the frame with which data begins, and returns its length too.
func decodeFrame(data []byte) (f frame, size int, ok bool) {
	sealed, rest, _ := cutText(data)
	body, _ := verifyChecksum(frameKey, []byte(sealed))
	head, body, ok := cutText(body)
	if !ok || json.Unmarshal([]byte(head), &f) != nil || !isBalanced(f.Counts) {
		return frame{}, 0, false
	}
	for len(body) > 0 {
		if len(body) < 9 || body[0] > eventRank {
			return frame{}, 0, false
		}
		e := entry{Record{Seq: binary.BigEndian.Uint64(body[1:]), Event: body[0] == eventRank}, body[0]}
		e.RunID, body, _ = cutText(body[9:])
		var payload string
		if payload, body, ok = cutText(body); !ok {
			return frame{}, 0, false
		}
		e.Payload = []byte(payload)
		f.entries = append(f.entries, e)
	}
	return f, aligned(len(data) - len(rest)), true
}

// Unsaved returns the first seq and the number of the records that are only in memory, and are not part of a write in progress.
func (s *Store) Unsaved() (firstSeq, count uint64) {
	unsaved := s.memory[s.journal.saved:]
	if len(unsaved) == 0 {
		return 0, 0
	}
	return unsaved[0].Seq, uint64(len(unsaved))
}

// JournalOutdated reports whether a crash would bring back records of the journal that were acked or dropped.
func (s *Store) JournalOutdated() bool { return s.journal.outdated }

// CanSave reports whether the journal can take the new records. If not, they need a commit.
func (s *Store) CanSave() bool {
	size := s.journal.end
	for _, e := range s.memory[s.journal.saved:] {
		size += e.size()
	}
	return !s.needsRepair() && size < journalBytes && s.diskBytes.total()+s.memoryBytes <= s.opts.MaxBytes
}

func (s *Store) writeJournal() error {
	if err := s.verifyDisk(); err != nil {
		return err
	}
	data := frame{
		Commit: s.commits, Checksum: checksumOf(s.header), Counts: minus(s.counts, s.journal.removedOnDisk), Samples: s.samples,
		Pending: rangesOf(s.memory), entries: s.memory[s.journal.saved:],
	}.encode()
	if err := s.disk.WriteJournal(s.journal.end, data); err != nil {
		return err
	}
	s.journal.end, s.journal.saved, s.journal.outdated = s.journal.end+int64(len(data)), len(s.memory), false
	return nil
}

// newestFrames returns the intact frames with the highest commit number, oldest first.
func newestFrames(data []byte) (frames []frame) {
	for len(data) > 0 {
		f, size, ok := decodeFrame(data)
		data = data[min(max(size, frameAlign), len(data)):]
		switch {
		case !ok:
		case len(frames) == 0 || f.Commit > frames[0].Commit:
			frames = []frame{f}
		case f.Commit == frames[0].Commit && f.Checksum == frames[0].Checksum:
			frames = append(frames, f)
		}
	}
	return frames
}

// follows reports whether a frame continues the disk's last commit, or a later commit that was lost to damage.
func (f frame) follows(sum summary) bool {
	return sum.damaged && f.Commit > sum.header.Commit ||
		sum.rawHeader != nil && f.Commit == sum.header.Commit && f.Checksum == checksumOf(sum.rawHeader)
}

// replay returns the frames' pending records that are not yet in the runs, and how many pending records were in lost frames.
func replay(frames []frame, runs []run) (entries []entry, lost uint64) {
	pending := byRun(frames[len(frames)-1].Pending)
	for _, r := range runs {
		pending[r.id] = pending[r.id].without(spans{{0, r.last}})
	}
	for _, seqs := range pending {
		lost += seqs.size()
	}
	for _, f := range frames {
		entries = append(entries, f.entries...)
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return !pending[e.RunID].contains(e.Seq) })
	return entries, lost - min(lost, uint64(len(entries)))
}
