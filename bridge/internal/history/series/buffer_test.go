package series

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/internal/simulate"
)

func TestABufferGivesTheSamePointsWithoutGarbage(t *testing.T) {
	var b Buffer
	for device := range simulate.Boards {
		record := history.Record{Device: "a", Sample: simulate.Past(device)(time.Unix(1_800_000_000, 0))}
		var got []Point
		allocations := testing.AllocsPerRun(5, func() {
			b.Reset()
			got = b.Add("f", record)
		})
		if allocations > 0 {
			t.Errorf("board %d: %v allocations for a record", device, allocations)
		}
		if want := slices.Collect(Points("f", record)); len(got) == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("board %d: a buffer that was used before gives %v, and a new one %v", device, got, want)
		}
	}
}
