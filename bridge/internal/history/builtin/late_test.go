package builtin

import "testing"

func TestLateMemoryFallsWhenAChunkGoesToTheDisk(t *testing.T) {
	var l lateMemory
	want := map[int]int64{1: 360, 4: 360, 5: 520, 17: 1480, 32: 1480, 33: 360 + 64, 64: 1480 + 64, 65: 360 + 128}
	for points := 1; points <= 65; points++ {
		if l.add(7); want[points] != 0 && l.bytes.Load() != want[points] {
			t.Errorf("%d late points of a series count as %d bytes, want %d", points, l.bytes.Load(), want[points])
		}
	}
}
