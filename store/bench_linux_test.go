package store

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/outvane/outvane/topics"
)

// written is the bytes that this process has handed to write calls.
func written(b *testing.B) (n float64) {
	_, rest, _ := bytes.Cut(readFile(b, "/proc/self/io"), []byte("wchar:"))
	_, err := fmt.Sscan(string(rest), &n)
	must(b, err)
	return n
}

func backlog(b *testing.B, dir string, records uint64, size int) *Store {
	s := open(b, dir, Options{})
	for seq := uint64(1); seq <= records; seq += 400 {
		appendSamples(s, "0123456789abcdef", seq, seq+399, size)
		must(b, s.Commit())
	}
	return s
}

func BenchmarkOnline(b *testing.B) {
	s := open(b, b.TempDir(), Options{})
	defer s.Close()
	r := sample("a", 0, 1000)
	b.ReportAllocs()
	for b.Loop() {
		r.Seq++
		s.Append(r)
		s.Ack(from("a", r.Seq, r.Seq))
	}
}

func BenchmarkOffline(b *testing.B) {
	for _, size := range []int{500, 1000, 1500} {
		for _, batch := range []uint64{1, 3, 30} {
			b.Run(fmt.Sprintf("%dB/%d-a-commit", size, batch), func(b *testing.B) {
				s := backlog(b, b.TempDir(), 4000, size)
				defer s.Close()
				before, seq := written(b), uint64(0)
				for b.Loop() {
					appendSamples(s, "fedcba9876543210", seq+1, seq+batch, size)
					must(b, s.Commit())
					seq += batch
				}
				b.ReportMetric((written(b)-before)/float64(seq), "B-written/sample")
				b.ReportMetric(float64(s.disk.Size())/float64(s.diskBytes.total()), "file/records")
			})
		}
	}
}

func BenchmarkDrain(b *testing.B) {
	const records, batch = 60_000, 500
	for b.Loop() {
		b.StopTimer()
		s := backlog(b, b.TempDir(), records, 1000)
		b.StartTimer()
		for range records / batch {
			var ranges []topics.Range
			n := 0
			for r := range s.Pending() {
				ranges = topics.AppendRange(ranges, r.RunID, r.Seq)
				if n++; n == batch {
					break
				}
			}
			equal(b, "acked", s.Ack(ranges), batch)
		}
		must(b, s.Close())
	}
	b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
}

func BenchmarkOpen(b *testing.B) {
	for _, records := range []uint64{0, 60_000} {
		b.Run(fmt.Sprint(records, "-records"), func(b *testing.B) {
			dir := b.TempDir()
			must(b, backlog(b, dir, records, 1000).Close())
			b.ReportAllocs()
			for b.Loop() {
				must(b, open(b, dir, Options{}).Close())
			}
		})
	}
}

// BenchmarkThin times the commits that find the default buffer full.
func BenchmarkThin(b *testing.B) {
	s := backlog(b, b.TempDir(), 64_000, 1000)
	defer s.Close()
	seq := uint64(0)
	for b.Loop() {
		b.StopTimer()
		for s.Health().Fill < 1 {
			must(b, s.Commit())
			appendSamples(s, "fedcba9876543210", seq+1, seq+400, 1000)
			seq += 400
		}
		b.StartTimer()
		must(b, s.Commit())
	}
	b.ReportMetric(float64(s.disk.Size())/float64(s.opts.MaxBytes), "file/cap")
}
