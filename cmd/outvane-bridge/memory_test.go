package main

import "testing"

func TestRoomForGarbage(t *testing.T) {
	for _, c := range []struct {
		name              string
		live, least, want int64 // in MiB
	}{
		{"a steady heap", 500, 500, 112},
		{"a passing need", 540, 500, 72},
		{"a large passing need", 800, 500, 80},
		{"the first minute", 40, 0, 102},
		{"a large fleet", 5000, 5000, 500},
	} {
		if got := gcHeadroom(c.live<<20, c.least<<20) >> 20; got != c.want {
			t.Errorf("%s: %d MiB, want %d", c.name, got, c.want)
		}
	}
}
