package fleetseries

import (
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/bridge/internal/history/builtin"
	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

func TestTheNextBridgeEndsAKilledOnesSeries(t *testing.T) {
	store, err := builtin.Open(builtin.Options{Dir: t.TempDir(), Fleet: "f", Log: zerolog.Nop()})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	killed := time.Now().Add(-3 * time.Hour).Truncate(time.Minute)
	recorder := New(Options{Fleet: "f", Judged: func(all []fleet.CurrentLiveness) []fleet.CurrentLiveness {
		return append(all, fleet.CurrentLiveness{Name: "pi", Liveness: fleet.Lost, State: &topics.State{Labels: map[string]string{"site": "oslo"}}})
	}})
	recorder.poll(killed)
	points, _ := recorder.queue.take()

	for _, want := range [][]string{{upMetric.Name, downMetric.Name, infoMetric.Name}, nil} {
		if err := store.Write(t.Context(), points); err != nil {
			t.Fatal(err)
		}
		if points, err = missingStaleMarkers(t.Context(), store, "f", time.Now()); err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, p := range points {
			if names = append(names, p.Name); !series.IsStale(p.Value) || p.Time.Sub(killed) != time.Millisecond {
				t.Errorf("%s has %v at %v", p.Key(), p.Value, p.Time)
			}
		}
		if !slices.Equal(names, want) {
			t.Errorf("got markers for %q, want %q", names, want)
		}
	}
}
