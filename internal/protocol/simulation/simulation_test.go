package simulation

import (
	"slices"
	"testing"
)

func TestSchedules(t *testing.T) { Search(t, nil) }

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(10) {
		a, b := run(seed, nil), run(seed, nil)
		if !slices.Equal(a.trace, b.trace) || a.steps != b.steps || a.broker.bytes != b.broker.bytes {
			t.Errorf("seed %d took %d steps and %d bytes, and then %d and %d", seed, a.steps, a.broker.bytes, b.steps, b.broker.bytes)
		}
	}
}
