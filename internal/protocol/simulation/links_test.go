package simulation

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestLinks(t *testing.T) {
	seeds, set := setting(t, "OUTVANE_SEEDS")
	if !set {
		seeds = defaultSeeds / 20
	}
	first, replay := setting(t, "OUTVANE_SEED")
	if first = max(first, 1); replay {
		seeds = first
	}
	for seed := first; seed <= seeds; seed++ {
		link, load := randomLink(rand.New(rand.NewPCG(seed, 3)))
		trial := playLink(seed, link, load)
		if replay {
			t.Logf("%+v\n%s", trial.Figures, strings.Join(trial.trace, "\n"))
		}
		if trial.failure != "" {
			t.Errorf("replay with OUTVANE_SEED=%d: %+v, %+v: %s", seed, link, load, trial.failure)
		}
	}
}

func mustPlay(t *testing.T, link Link, load Load) Figures {
	t.Helper()
	trial := playLink(1, link, load)
	if trial.failure != "" {
		t.Fatal(trial.failure)
	}
	t.Logf("%+v", trial.Figures)
	return trial.Figures
}

func TestADrainFillsTheLinkWhileStatusStaysCurrent(t *testing.T) {
	for name, link := range map[string]Link{
		"2G":        {BitsPerSecond: 32_000, RoundTrip: time.Second},
		"NB-IoT":    {BitsPerSecond: 20_000, RoundTrip: 3 * time.Second},
		"satellite": {BitsPerSecond: 256_000, RoundTrip: 700 * time.Millisecond},
		"loaded 2G": {BitsPerSecond: 20_000, RoundTrip: 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			figures := mustPlay(t, link, Load{Backlog: 8640})
			if used := float64(8*figures.Up) / figures.Took.Seconds() / float64(link.BitsPerSecond); used < 0.8 {
				t.Errorf("the drain used %.2f of the link", used)
			}
		})
	}
}

func TestLoadsCostLittleMoreThanTheirSize(t *testing.T) {
	for name, load := range map[string]Load{
		"a large assignment": {Assignments: 1, AssignmentBytes: 200_000},
		"many assignments":   {Assignments: 100, AssignmentBytes: 1200},
		"large reports":      {Reports: 2, ReportBytes: 60_000},
		"many reports":       {Reports: 100, ReportBytes: 1200},
	} {
		t.Run(name, func(t *testing.T) {
			figures := mustPlay(t, Link{BitsPerSecond: 20_000, RoundTrip: time.Second, BreakAfter: 30 * time.Second}, load)
			if sent := figures.Up + figures.Down; sent > figures.Needed*3/2 {
				t.Errorf("%d bytes crossed the link for %d", sent, figures.Needed)
			}
		})
	}
}

func TestALongLinkPicksUpSpeedAgainAfterABreak(t *testing.T) {
	link := Link{BitsPerSecond: 10_000, RoundTrip: 20 * time.Second, BreakAfter: 56 * time.Second}
	if took := mustPlay(t, link, Load{Reports: 100, ReportBytes: 1200}).Took; took > 8*time.Minute {
		t.Errorf("it took %v", took)
	}
}

func TestAListThatWaitsBehindALargeReportIsAwaited(t *testing.T) {
	link := Link{BitsPerSecond: 10_000, RoundTrip: 100 * time.Millisecond, BreakAfter: 15 * time.Second}
	if down := mustPlay(t, link, Load{Assignments: 100, AssignmentBytes: 1200, Reports: 2, ReportBytes: 60_000}).Down; down > 180_000 {
		t.Errorf("%d bytes went down", down)
	}
}

func TestABusyProgramsStatusStaysCurrent(t *testing.T) {
	if age := mustPlay(t, Link{BitsPerSecond: 10_000, RoundTrip: time.Second}, Load{BusyFor: 10 * time.Minute, Backlog: 1000}).StatusAge; age > 25*time.Second {
		t.Errorf("status was %v old", age)
	}
}
