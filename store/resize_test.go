package store

import "testing"

func TestASmallerSizeWaitsForTheBacklog(t *testing.T) {
	s := open(t, t.TempDir(), Options{MaxBytes: 1 << 20})
	appendSamples(s, "a", 1, 200, 1000)
	must(t, s.Commit())
	equal(t, "resized under the backlog", s.Resize(64<<10), false)
	appendSamples(s, "a", 201, 210, 1000)
	must(t, s.Commit())
	equal(t, "dropped", s.Counts().Dropped, 0)

	s.Ack(from("a", 1, 210))
	must(t, s.Commit())
	equal(t, "resized once drained", s.Resize(64<<10), true)
	appendSamples(s, "a", 211, 310, 1000)
	must(t, s.Commit())
	equal(t, "thinned at the new size", s.Counts().Dropped > 0, true)
}
