package store

import (
	"testing"

	"github.com/outvane/outvane/internal/simulate/memdisk"
)

func TestLargeRemovalIsDurableAtOnceAndDeletedInShortCommits(t *testing.T) {
	const records, acked = 30_000, 20_000
	d := &faulty{Disk: memdisk.New()}
	s := start(t, d, Options{})
	appendSamples(s, "a", 1, records, 10)
	must(t, s.Commit())
	s.Ack(from("a", 1, acked))
	before := d.writes
	must(t, s.Commit())
	equal(t, "writes of one commit", d.writes-before, 1+deleteWrites)

	s = start(t, d, Options{}) // after a power cut
	equal(t, "pending", s.Counts().Pending, records-acked)
	equal(t, "the oldest", pending(t, s)[0].Seq, acked+1)
	must(t, s.Commit())
	must(t, s.Commit())
	equal(t, "dirty after two more commits", s.Dirty(), false)
}
