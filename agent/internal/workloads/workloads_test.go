package workloads

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/workloads/source"
	"github.com/outvane/outvane/topics"
)

func TestALoopIsNamedWithItsCountAndTimeAfterItHasEnded(t *testing.T) {
	run(t, topics.UnitWorkload, func(d *device) {
		d.restart(2, 3, time.Second)
		d.want("running")
		d.restart(5, 3, time.Second)
		d.want("crashLooping", "crash-looped, with 7 restarts from 12:00:01 to 12:00:07, exit code 3")
		d.sample(2 * time.Minute)
		const ended = "crash-looped, with 7 restarts from 12:00:01 to 12:00:07, exit code 3; running at 12:01:07"
		d.want("running", ended)
		d.startAgent()
		d.want("running", ended)
		if want := []string{"WorkloadFailed", "WorkloadFaultEnded"}; !slices.Equal(d.events, want) {
			t.Errorf("the events are %v", d.events)
		}
		d.pass(keepEnded)
		d.want("running")
	})
}

func TestWhatIsNoLoop(t *testing.T) {
	for name, act := range map[string]func(*device){
		"clean exits":       func(d *device) { d.restart(20, 0, 30*time.Second) },
		"one crash an hour": func(d *device) { d.restart(5, 1, time.Hour) },
		"restarts before the agent's start": func(d *device) {
			*d.app.Restarts = 50
			d.startAgent()
		},
		"three in a day between two samples": func(d *device) {
			d.pass(24 * time.Hour)
			*d.app.Restarts = 3
		},
		"a clean exit, and its restart a sample later": func(d *device) {
			for range 5 {
				d.exit(0, topics.StateRestarting)
				d.sample(20 * time.Second)
				*d.app.Restarts++
				d.app.State = topics.StateRunning
				d.sample(20 * time.Second)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, topics.UnitWorkload, func(d *device) {
				act(d)
				d.want("running")
			})
		})
	}
}

func TestASlowLoopStaysOneFault(t *testing.T) {
	run(t, topics.ContainerWorkload, func(d *device) {
		// As the kubelet backs off.
		for pause := 10 * time.Second; d.uptime < 2*time.Hour; pause = min(2*pause, 5*time.Minute) {
			d.exit(1, topics.StateFailed)
			d.sample(pause)
			*d.app.Restarts++
		}
		d.read()
		if f := d.result.Faults; len(f) != 1 || f[0].State != topics.StateCrashLooping || len(d.events) != 1 {
			t.Errorf("the faults are %+v, and the events %v", f, d.events)
		}
	})
}

func TestALoopThatGoesOnSeldomChangesTheState(t *testing.T) {
	run(t, topics.UnitWorkload, func(d *device) {
		changes := 0
		for d.uptime < 6*time.Hour {
			before := d.result.Faults
			d.restart(1, 1, 10*time.Second)
			if !reflect.DeepEqual(before, d.result.Faults) {
				changes++
			}
		}
		d.app.State = topics.StateStopped
		d.want("stopped", "crash-looped, with 2160 restarts from 12:00:10 to 18:00:00, exit code 1; stopped at 18:00:00")
		if changes > 40 {
			t.Errorf("the state changed %d times in 2160 samples", changes)
		}
	})
}

func TestAFailure(t *testing.T) {
	run(t, topics.UnitWorkload, func(d *device) {
		d.restart(5, 137, time.Second)
		d.app.Exits[4].Cause, d.app.State = source.OOMKill, topics.StateFailed
		const failed = "failed after 5 restarts from 12:00:01 to 12:00:05, exit code 137 (oom-kill)"
		d.want("failed", failed)
		if u := d.readings.Units[0]; u.OOMKills != 1 || *u.LastExitCode != 137 || *u.Restarts != 5 {
			t.Errorf("the reading is %+v", u)
		}
		d.sample(time.Hour)
		d.startAgent()
		d.want("failed", failed)
		d.app.State = topics.StateStarting
		d.want("starting", failed)
		d.app = nil
		d.want("", failed+"; stopped at 13:00:05")
	})
}

func TestAUnitThatFailsAndRunsByTurnsMakesFewEvents(t *testing.T) {
	run(t, topics.UnitWorkload, func(d *device) {
		for range 100 {
			d.exit(1, topics.StateFailed)
			d.sample(20 * time.Second)
			d.app.State = []string{topics.StateRunning, topics.StateStopped}[len(d.events)/3%2]
			d.sample(20 * time.Second)
		}
		if len(d.events) > 3 || len(d.result.Faults) != 1 {
			t.Errorf("%d events, and %d faults", len(d.events), len(d.result.Faults))
		}
	})
}

func TestARestartOfTheAgentDoesNotEndALoop(t *testing.T) {
	run(t, topics.UnitWorkload, func(d *device) {
		d.restart(3, 1, 2*time.Minute)
		d.read()
		d.startAgent()
		d.restart(1, 1, 2*time.Minute)
		d.want("crashLooping", "crash-looped, with 4 restarts from 12:02:00 to 12:08:00, exit code 1")
	})
}

func TestTimesFollowAClockThatIsSetLater(t *testing.T) {
	run(t, topics.UnitWorkload, func(d *device) {
		d.now = time.Unix(0, 0)
		d.read()
		d.restart(3, 1, time.Second)
		d.sample(2 * time.Minute)
		d.now = noon.Add(d.uptime)
		d.want("running", "crash-looped, with 3 restarts from 12:00:01 to 12:00:03, exit code 1; running at 12:01:03")
	})
}

func TestASourceThatFailsOrHangsEndsNoFault(t *testing.T) {
	for name, spoil := range map[string]func(*device){
		"permission denied":    func(d *device) { d.err = errors.New("permission denied") },
		"no answer within 20s": func(d *device) { d.hang = time.Hour },
	} {
		run(t, topics.ContainerWorkload, func(d *device) {
			d.exit(2, topics.StateFailed)
			d.read()
			spoil(d)
			d.app = nil
			for range 5 {
				began := time.Now()
				if d.sample(10 * time.Second); time.Since(began) > sampleWait {
					t.Errorf("a sample waited for %v", time.Since(began))
				}
				time.Sleep(time.Minute)
				d.pass(time.Minute)
			}
			d.want("", "failed at 12:00:00, exit code 2")
			if h := d.result.Containers; h.Answered || h.Failure != name {
				t.Errorf("%s: its health is %+v", name, h)
			}
			if got := d.readings.Sources; !slices.Equal(got, []topics.Source{{Name: "containers", Error: name}}) {
				t.Errorf("%s: the sample's sources are %+v", name, got)
			}
		})
	}
}

func TestAnAnswerCountsAfterTheOtherSourceHasUsedUpTheWait(t *testing.T) {
	over := make(chan struct{})
	close(over)
	for range 50 {
		w := watch{pending: make(chan answer, 1)}
		w.pending <- answer{}
		if _, ok := w.await(over); !ok {
			t.Fatal("the answer was left for the next sample")
		}
	}
}

func TestPatternsThatAreTakenAway(t *testing.T) {
	run(t, topics.UnitWorkload, func(d *device) {
		d.exit(2, topics.StateFailed)
		d.read()
		d.config.Units = nil
		d.want("", "failed at 12:00:00, exit code 2; no longer watched at 12:00:00")
		if d.result.Units.Watched || d.watcher.units.source != nil {
			t.Error("it still watches")
		}
	})
}

func TestOffAllocatesNothing(t *testing.T) {
	w, ctx := New(nil, zerolog.Nop()), t.Context()
	var readings topics.Readings
	if n := testing.AllocsPerRun(10, func() { w.Read(ctx, Config{}, &readings) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAnyWorkloadsMakeAValidStateAndSample(t *testing.T) {
	run(t, topics.ContainerWorkload, func(d *device) {
		random := rand.New(rand.NewPCG(1, 2))
		states := []string{topics.StateRunning, topics.StateRunning, topics.StateStopped, topics.StateFailed, topics.StateRestarting}
		for range 30 {
			d.others = nil
			failed := map[string]bool{}
			for i := range random.IntN(200) {
				w := source.Workload{Name: fmt.Sprint(i, strings.Repeat("x", i*9)), State: states[random.IntN(len(states))], Restarts: new(random.Int64N(9))}
				d.others, failed[w.Name[:min(len(w.Name), maxTextBytes)]] = append(d.others, w), w.State == topics.StateFailed
			}
			d.sample(10 * time.Second)
			for _, f := range d.result.Containers.Faults {
				delete(failed, f.Name)
			}
			for name, is := range failed {
				if is {
					t.Fatalf("%.9s has failed, and has no fault", name)
				}
			}
			state, sample := topics.State{HeartbeatSeconds: 10, WorkloadFaults: d.result.Faults}, topics.Sample{Stamp: topics.Stamp{RunID: "a", Seq: 1}, Readings: d.readings}
			if err := errors.Join(state.Validate(), sample.Validate()); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestCPUIsARate(t *testing.T) {
	run(t, topics.UnitWorkload, func(d *device) {
		var got []float64
		for _, seconds := range []int{100, 115, 2, 3} {
			d.app.CPUTime = new(time.Duration(seconds) * time.Second)
			if d.sample(10 * time.Second); d.readings.Units[0].CPUCores != nil {
				got = append(got, *d.readings.Units[0].CPUCores)
			}
		}
		if !slices.Equal(got, []float64{1.5, 0.1}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestConfig(t *testing.T) {
	for want, c := range map[string]Config{
		"units: \"a[\" is no name":       {Units: []string{"a["}},
		"units: \"a b\" is no name":      {Units: []string{"a b"}},
		"units: \"\" is no name":         {Units: []string{""}},
		"containers: \"a,b\" is no name": {Containers: []string{"a,b"}},
	} {
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestALogIsBounded(t *testing.T) {
	lines := lastLines(strings.NewReader(strings.Repeat("old\n", 100) + strings.Repeat("é", 1<<16) + "\n\n\x1b[31mlast"))
	if n := len(lines); n != topics.MaxLogLines || lines[n-3] != "old" || lines[n-2] != strings.Repeat("é", topics.MaxLogLineBytes/2) || lines[n-1] != "[31mlast" {
		t.Errorf("got %q", lines)
	}
}

func TestARestartAfterACrashCountsThoughAStopFollowsBeforeTheNextSample(t *testing.T) {
	run(t, topics.UnitWorkload, func(d *device) {
		d.restart(3, 3, time.Second)
		d.exit(3, topics.StateRestarting)
		d.app.Exits[3].Time = d.now.Add(time.Millisecond)
		d.sample(10 * time.Second)
		*d.app.Restarts++
		d.exit(0, topics.StateStopped)
		d.sample(10 * time.Second)
		if f := d.result.Faults; len(f) != 1 || f[0].Restarts != 4 {
			d.Errorf("got %+v, want one fault with 4 restarts", f)
		}
	})
}
