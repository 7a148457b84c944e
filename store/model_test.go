package store

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"syscall"
	"testing"

	"github.com/outvane/outvane/internal/simulate/memdisk"
	"github.com/outvane/outvane/topics"
)

// model is what a store should hold, as plain lists.
type model struct {
	records         []Record
	state           map[string][]byte
	produced, acked uint64
	dropped         uint64
}

func (m model) clone() model {
	m.records, m.state = slices.Clone(m.records), maps.Clone(m.state)
	return m
}

func (m *model) remove(ranges []topics.Range) int {
	before := len(m.records)
	m.records = slices.DeleteFunc(m.records, func(r Record) bool {
		return slices.ContainsFunc(ranges, func(g topics.Range) bool { return g.Contains(r.RunID, r.Seq) })
	})
	return before - len(m.records)
}

// check lets the store have thinned any records, so long as it counted them.
func (m *model) check(t *testing.T, s *Store, mayThin bool) {
	t.Helper()
	got, rest := pending(t, s), m.records
	for _, r := range got {
		i := slices.IndexFunc(rest, func(want Record) bool { return want.Seq == r.Seq && reflect.DeepEqual(want, r) })
		if i < 0 {
			t.Fatalf("%s/%d is not pending, or is out of order", r.RunID, r.Seq)
		}
		rest = rest[i+1:]
	}
	if mayThin {
		m.dropped += uint64(len(m.records) - len(got))
		m.records = got
	}
	a := s.Counts()
	if a.Produced != m.produced || a.Acked != m.acked || a.Dropped != m.dropped || a.DroppedBy[topics.DropDamaged] > 0 {
		t.Fatalf("counts %+v, want %d produced, %d acked, %d dropped", a, m.produced, m.acked, m.dropped)
	}
	if state := maps.Collect(s.All("")); !reflect.DeepEqual(state, m.state) {
		t.Fatalf("state %q, want %q", state, m.state)
	}
}

// play runs one seeded schedule, and returns how it ended.
func play(t *testing.T, d *faulty, seed uint64) model {
	rng := rand.New(rand.NewPCG(seed, 0))
	var o Options
	mayThin := seed%2 == 1
	if mayThin {
		o = Options{MaxBytes: 40_000, memoryBytes: 15_000}
	}
	s := start(t, d, o)
	now := model{state: map[string][]byte{}}
	durable := now.clone()
	run, seq := 0, uint64(0)
	someRanges := func() (ranges []topics.Range) {
		for range 1 + rng.IntN(4) {
			first := rng.Uint64N(seq + 30)
			last := []uint64{first, first + 3, first + 40, first - 1, math.MaxUint64}[rng.IntN(5)]
			ranges = append(ranges, from(fmt.Sprint(run-rng.IntN(3)), first, last)...)
		}
		return ranges
	}
	for range 120 {
		writes := d.writes
		switch op := rng.IntN(20); {
		case op < 7:
			for range rng.IntN(25) {
				seq++
				r := sample(fmt.Sprint(run), seq, 1+rng.IntN(1<<rng.IntN(14)))
				r.Event = rng.IntN(10) == 0
				s.Append(r)
				now.records, now.produced = append(now.records, r), now.produced+1
			}
		case op < 9:
			ranges := someRanges()
			n := now.remove(ranges)
			equal(t, "acked", s.Ack(ranges), n)
			now.acked += uint64(n)
		case op < 10:
			ranges := someRanges()
			n := now.remove(ranges)
			equal(t, "dropped", s.Drop(ranges, topics.DropRejected), n)
			now.dropped += uint64(n)
		case op < 12:
			key, value := fmt.Sprint(rng.IntN(6)), sample("v", rng.Uint64N(2), 3000*rng.IntN(3)).Payload
			s.Put(key, value)
			now.state[key] = value
		case op < 13:
			key := fmt.Sprint(rng.IntN(6))
			s.Delete(key)
			delete(now.state, key)
		case op < 17:
			if dirty := s.Dirty(); (s.Commit() != nil) != (dirty && d.writeErr != nil) {
				t.Fatalf("disk error %v on a disk that gives %v", s.Health().DiskError, d.writeErr)
			}
		case op < 19:
			d.writeErr = []error{nil, nil, syscall.ENOSPC}[rng.IntN(3)]
		default:
			if rng.IntN(2) == 0 || s.Close() != nil {
				now = durable.clone()
			}
			s, run, seq = start(t, d, o), run+1, 0
		}
		now.check(t, s, mayThin)
		if d.writes > writes {
			durable = now.clone()
			if fill := s.diskBytes.total(); fill > s.opts.MaxBytes || s.Dirty() {
				t.Fatalf("a commit left %d bytes, and dirty is %v", fill, s.Dirty())
			}
		}
	}
	return now
}

// Calls that come during a write must end as if they had come after it, and a crash must leave what the last write had.
func TestCallsDuringAWrite(t *testing.T) {
	for seed := range uint64(20) {
		rng, d := rand.New(rand.NewPCG(seed, 0)), memdisk.New()
		s, now := start(t, d, Options{}), model{state: map[string][]byte{}}
		change := func() {
			for range rng.IntN(6) {
				first, key := rng.Uint64N(now.produced+1), fmt.Sprint(rng.IntN(3))
				switch ranges := from("a", first, first+rng.Uint64N(3)); rng.IntN(8) {
				case 0:
					s.Ack(ranges)
					now.acked += uint64(now.remove(ranges))
				case 1:
					s.Drop(ranges, topics.DropRejected)
					now.dropped += uint64(now.remove(ranges))
				case 2:
					now.state[key] = fmt.Append(nil, first)
					s.Put(key, now.state[key])
				case 3:
					s.Delete(key)
					delete(now.state, key)
				default:
					now.produced++
					now.records = append(now.records, sample("a", now.produced, 1+rng.IntN(6000)))
					s.Append(now.records[len(now.records)-1])
				}
				balanced(t, s)
			}
		}
		for range 40 {
			change()
			d.Fail([]error{nil, nil, nil, syscall.EIO}[rng.IntN(4)])
			atBegin, begin := now.clone(), []func(Scope) *Write{s.BeginSave, s.BeginSave, s.BeginSave, s.BeginCommit}[rng.IntN(4)]
			scope := Scope(rng.IntN(3) > 0)
			if _, n := s.Unsaved(); scope == SavedRecords {
				atBegin.produced, atBegin.records = atBegin.produced-n, atBegin.records[:len(atBegin.records)-int(n)]
			}
			w := begin(scope)
			change()
			w.Do()
			change()
			err := s.Finish()
			if now.check(t, s, false); err != nil {
				continue
			}
			crashed := start(t, d.Clone(), Options{})
			equal(t, "produced", crashed.Counts().Produced, atBegin.produced)
			if atBegin.remove(pendingRanges(t, crashed)); len(atBegin.records) > 0 {
				t.Fatalf("seed %d: a crash takes %d records", seed, len(atBegin.records))
			}
		}
	}
}

func TestAgainstAModel(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inMemory := play(t, &faulty{Disk: memdisk.New()}, seed)
			if seed < 6 && !reflect.DeepEqual(play(t, fileDisk(t, t.TempDir()), seed), inMemory) {
				t.Error("the same calls ended differently on a file")
			}
		})
	}
}
