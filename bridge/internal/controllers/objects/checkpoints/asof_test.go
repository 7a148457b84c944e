package checkpoints

import (
	"fmt"
	"testing"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

func TestTotalsAsOfASample(t *testing.T) {
	// The program counts on from the first tally to the second, and begins again in the third.
	s, err := Add(v1alpha1.SourceCheckpoint{}, fleet.Count{Tallies: []fleet.Tally{counted("a", 1000), counted("b", 1005, 1100), counted("c", 3, 50)}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		id      string
		reached float64
		want    string
	}{
		{"a", 400, "map[n:400]"}, {"b", 1005, "map[n:1005]"}, {"b", 1300, "map[n:1100]"},
		{"c", 3, "map[n:1103]"}, {"c", 50, fmt.Sprint(s.Counters)}, {"unknown", 9, "map[]"},
	} {
		if got := fmt.Sprint(AsOf(s, c.id, map[string]float64{"n": c.reached})); got != c.want {
			t.Errorf("tally %s at %v: got %s, want %s", c.id, c.reached, got, c.want)
		}
	}
	if got := AsOf(v1alpha1.SourceCheckpoint{}, "a", map[string]float64{"n": 9}); got["n"] != 9 {
		t.Errorf("with no earlier totals: got %v", got)
	}
}
