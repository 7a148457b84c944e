package checkpoints

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/tally"
	"github.com/outvane/outvane/topics"
)

// counted returns the tally of a program that gave these values, one after the other.
func counted(id string, values ...float64) fleet.Tally {
	reading := tally.Start(id)
	for _, value := range values {
		reading, _ = reading.Add(map[string]float64{"n": value})
	}
	return fleet.Tally{Reading: reading}
}

func holding(counts ...fleet.Count) fleet.DeviceReports {
	return fleet.DeviceReports{Complete: true, Counts: counts}
}

// save advances a checkpoint as the bridge does, and checks that it then rests.
func save(t *testing.T, c Checkpoint, h fleet.DeviceReports) Checkpoint {
	t.Helper()
	next, _ := c.Advance(rules.Rule{}, "device", h)
	if c.ChangeTo(next) == Unchanged {
		return c
	}
	var record v1alpha1.EdgeReport
	text, err := json.Marshal(next.Sources())
	if err != nil || json.Unmarshal(text, &record.Spec.Sources) != nil {
		t.Fatalf("cannot store %+v: %v", next, err)
	}
	if again, _ := In(&record).Advance(rules.Rule{}, "device", h); In(&record).ChangeTo(again) != Unchanged {
		t.Fatalf("the same news took %+v to %+v", next, again)
	}
	return In(&record)
}

func total(c Checkpoint) (sum float64) {
	for _, s := range c {
		sum += s.Counters["n"]
	}
	return sum
}

func TestTotals(t *testing.T) {
	type tallies = []fleet.Tally
	byBridge := counted("bridge", 3, 2000)
	byBridge.ByBridge = true
	for name, c := range map[string]struct {
		firstRelease float64
		heard        []tallies
		want         float64
	}{
		"a reset":                          {0, []tallies{{counted("a", 1000, 3, 10)}}, 1010},
		"fractions":                        {0, []tallies{{counted("a", 0.1)}, {counted("a", 0.1, 0.3)}}, 0.3},
		"a negative value":                 {0, []tallies{{counted("a", 5, -3, 1)}}, 6},
		"a wipe":                           {0, []tallies{{counted("a", 1000)}, nil}, 1000},
		"a wipe, and a program that reset": {0, []tallies{{counted("a", 1000)}, {counted("b", 3, 2000)}}, 3000},
		"a wipe, and one that counts on":   {0, []tallies{{counted("a", 1000, 10)}, {counted("b", 12)}}, 1012},
		"a reset to zero before a wipe":    {0, []tallies{{counted("a", 10)}, {counted("a", 10, 0)}, {counted("b", 12)}}, 22},
		"a wipe between two checkpoints":   {0, []tallies{{counted("a", 5)}, {counted("a", 5, 1000), counted("b", 3)}}, 1003},
		"a disk that went back":            {0, []tallies{{counted("a", 5, 9)}, {counted("a", 5)}, {counted("a", 5, 10)}}, 10},
		"two agents in turn":               {0, []tallies{{counted("a", 9)}, {counted("b", 2)}, {counted("a", 9)}, {counted("b", 2)}}, 11},
		"an agent upgraded first":          {500, []tallies{{counted("a", 100, 510)}}, 510},
		"a reset during the upgrade":       {500, []tallies{{counted("a", 3)}}, 503},
		"an agent that keeps no tally":     {1000, []tallies{{byBridge}}, 3000},
	} {
		saved := Checkpoint{}
		if c.firstRelease > 0 {
			saved["s"] = v1alpha1.SourceCheckpoint{Source: "s", Counters: map[string]float64{"n": c.firstRelease}}
		}
		for _, heard := range c.heard {
			saved = save(t, saved, holding(fleet.Count{Source: "s", Tallies: heard}))
		}
		if got := total(saved); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAWithdrawalIsCarriedOutOnce(t *testing.T) {
	saved := save(t, Checkpoint{}, holding(fleet.Count{Source: "s", Tallies: []fleet.Tally{counted("a", 1000)}}))
	if gone := save(t, saved, holding(fleet.Count{Source: "s", Withdrawal: "w"})); len(gone) > 0 {
		t.Errorf("left: %+v", gone)
	}
	saved = save(t, saved, holding(fleet.Count{Source: "s", Withdrawal: "w", Tallies: []fleet.Tally{counted("b", 7)}}))
	saved = save(t, saved, holding(fleet.Count{Source: "s", Tallies: []fleet.Tally{counted("wiped", 1)}}))
	saved = save(t, saved, holding(fleet.Count{Source: "s", Withdrawal: "w"}))
	if total(saved) != 8 {
		t.Errorf("got %+v", saved)
	}
}

func TestManyWipesAndWorkersKeepTheTotalAndItsSize(t *testing.T) {
	random, saved, want := rand.New(rand.NewPCG(1, 2)), Checkpoint{}, 0.0
	for i := range maxUnmerged + 40 {
		n := float64(2 + random.IntN(100))
		saved = save(t, saved, holding(
			fleet.Count{Source: "wiped", Tallies: []fleet.Tally{counted(fmt.Sprint(i), 1, n)}},
			fleet.Count{Source: fmt.Sprint("worker", i), Tallies: []fleet.Tally{counted("a", n)}},
		))
		if want += 2 * n; total(saved) != want {
			t.Fatalf("round %d: got %v, want %v", i, total(saved), want)
		}
	}
	_, oldest := saved["worker0"]
	if len(saved) != maxUnmerged+3 || oldest || len(saved["wiped"].Tallies) > fleet.MaxTallies+1 {
		t.Errorf("%d sources, the oldest among them: %v, and %d tallies", len(saved), oldest, len(saved["wiped"].Tallies))
	}
}

func TestABadNameSpoilsNoTotal(t *testing.T) {
	heard := fleet.Tally{Reading: tally.Start("a")}
	heard.Totals = map[string]float64{"bad\n": 1}
	for i := range kinds.MaxEntries {
		heard.Totals[fmt.Sprint("z", i)] = 1
	}
	saved := save(t, Checkpoint{}, holding(fleet.Count{Source: "s", Tallies: []fleet.Tally{counted("first", 7)}}))
	next, warnings := saved.Advance(rules.Rule{}, "device", holding(fleet.Count{Source: "s", Tallies: []fleet.Tally{heard}}))
	if _, err := kinds.ParseCounters(topics.ReportBody{Counters: next["s"].Counters}); err != nil || total(next) != 7 || len(warnings) != 1 {
		t.Errorf("the total is %v, with %v and %v", total(next), err, warnings)
	}
}

func TestAResultOutlastsAllButItsWithdrawal(t *testing.T) {
	job := rules.Rule{Result: func(status []byte) ([]byte, error) { return append([]byte("result "), status...), nil }}
	says := func(status []byte) fleet.DeviceReports {
		return fleet.DeviceReports{Complete: true, Reports: []fleet.Report{{Report: topics.Report{Source: "s", ReportBody: topics.ReportBody{Status: status}}}}}
	}
	saved, _ := Checkpoint{}.Advance(job, "device", says([]byte("done")))
	for name, h := range map[string]fleet.DeviceReports{"a wipe": holding(), "a report with no status": says(nil)} {
		if next, _ := saved.Advance(job, "device", h); string(resultIn(next["s"])) != "result done" {
			t.Errorf("%s left %+v", name, next)
		}
	}
	if next, _ := saved.Advance(job, "device", holding(fleet.Count{Source: "s", Withdrawal: "w"})); len(next) > 0 {
		t.Errorf("a withdrawal left %+v", next)
	}
}
