package conditions

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/topics"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A step is one input, a minute after the last, and what the condition should then be.
type step struct {
	in Input
	// want is "absent", "healthy" or "Reason message", with "! " before it for a change.
	want string
}

// play runs steps on one evaluator, and returns its checkpoint as a restart would find it.
func play(t *testing.T, e rig, conditionType string, steps ...step) Checkpoint {
	t.Helper()
	for i, s := range steps {
		s.in.Now = epoch.Add(time.Duration(i) * time.Minute)
		all, changed := e.Evaluate(s.in)
		got := "absent"
		if c, ok := byType(all)[conditionType]; ok && c.Healthy() {
			got = "healthy"
		} else if ok {
			got = c.Reason + " " + c.Message
		}
		if _, ok := byType(changed)[conditionType]; ok {
			got = "! " + got
		}
		if c := byType(all)[conditionType]; c.Status && !c.Unknown && !declared(c) {
			t.Errorf("step %d: the rule does not declare the reason %s, so the manual lacks it", i, c.Reason)
		}
		if got != s.want {
			t.Fatalf("step %d: got %q, want %q", i, got, s.want)
		}
	}
	return stored(t, e)
}

func declared(c topics.Condition) bool {
	i := slices.Index(Builtin(), c.Type)
	return i < 0 || slices.ContainsFunc(rules[i].reasons, func(r reason) bool { return r.name == c.Reason })
}

func stored(t *testing.T, e rig) (r Checkpoint) {
	t.Helper()
	text, err := json.Marshal(e.Checkpoint())
	if err = errors.Join(err, json.Unmarshal(text, &r)); err != nil {
		t.Fatal(err)
	}
	return r
}

func fresh() rig { return restarted(Checkpoint{}) }

// A rig is an evaluator whose inputs all have the same thresholds.
type rig struct {
	*Evaluator
	limits Thresholds
}

func withLimits(limits Thresholds, previous Checkpoint) rig { return rig{New(previous), limits} }

func restarted(previous Checkpoint) rig { return withLimits(Defaults(), previous) }

func (r rig) Evaluate(in Input) (all, changed []topics.Condition) {
	in.Thresholds = r.limits
	return r.Evaluator.Evaluate(in)
}

func TestOrderAndQuietStart(t *testing.T) {
	all, changed := fresh().Evaluate(Input{
		Now: epoch, ClockOffset: new(time.Second), CertificateExpiry: epoch.AddDate(1, 0, 0),
		Checks: []checks.Result{{Name: "Camera"}},
		Readings: topics.Readings{
			Memory: memoryAt(10).Readings.Memory, PIDs: &topics.PIDs{Used: 1, Limit: 100},
			Filesystems: []topics.Filesystem{mount("/", 10)}, UnderVoltage: new(false),
			GPUs: []topics.GPU{{UUID: "GPU-a", Celsius: new(40.0)}},
		},
	})
	var types []string
	for _, c := range all {
		types = append(types, c.Type)
	}
	// A later condition may have a reading here too, and follows these.
	types = slices.DeleteFunc(types, func(name string) bool {
		return slices.Index(Builtin(), name) > slices.Index(Builtin(), topics.HistoryRefused)
	})
	want := "Ready MemoryPressure DiskPressure PIDPressure ThermalPressure UnderVoltage ReadOnlyFilesystem " +
		"GPUFault ClockUnsynchronized BufferPressure CertificateExpiring HistoryRefused Camera"
	if got := strings.Join(types, " "); got != want || len(changed) != 0 {
		t.Errorf("got %s with changes %v", got, changed)
	}
}

func gating(name, failure string) checks.Result {
	r := checks.Result{Name: name, GatesReady: true, Pending: failure == "pending"}
	if failure != "" && !r.Pending {
		r.Err = errors.New(failure)
	}
	return r
}

func results(r ...checks.Result) Input { return Input{Checks: r} }

func TestReady(t *testing.T) {
	last := play(t, fresh(), topics.Ready,
		step{results(gating("A", "pending")), "EdgeNotReady A: waiting for the first result"},
		step{results(gating("A", ""), checks.Result{Name: "C", Err: errors.New("does not gate")}), "healthy"},
		step{results(gating("A", ""), gating("B", "try 1")), "! EdgeNotReady B: try 1"},
		step{results(gating("A", "down"), gating("B", "try 2")), "EdgeNotReady B: try 1"},
		step{results(gating("A", "still down"), gating("B", "")), "EdgeNotReady A: down"})
	last = play(t, restarted(last), topics.Ready,
		step{results(gating("A", "pending"), gating("B", "pending")), "EdgeNotReady A: " + failedEarlier},
		step{results(gating("A", ""), gating("B", "pending")), "! healthy"})
	play(t, restarted(last), topics.Ready, step{results(gating("A", "pending"), gating("New", "pending")), "healthy"})
	play(t, restarted(last), topics.Ready,
		step{booted(results(gating("A", "pending"))), "EdgeNotReady A: waiting for the first result"}, step{booted(results(gating("A", ""))), "healthy"})
	play(t, fresh(), topics.Ready,
		step{results(gating("A", "pending")), "EdgeNotReady A: waiting for the first result"},
		step{results(gating("A", "down")), "! EdgeNotReady A: down"},
		step{results(), "! healthy"})
}

func TestReadyNamesTheSameCheckAfterARestart(t *testing.T) {
	both := results(gating("A", "down"), gating("B", "down"))
	last := play(t, fresh(), topics.Ready, step{results(gating("A", ""), gating("B", "down")), "! EdgeNotReady B: down"})
	play(t, restarted(last), topics.Ready, step{both, "EdgeNotReady B: down"})
	old := Migrate([]topics.Condition{{Type: topics.Ready, Reason: topics.EdgeNotReady, Message: "B: exit status 1"}}, "")
	play(t, restarted(old), topics.Ready, step{both, "EdgeNotReady B: down"})
}

func TestCheckCondition(t *testing.T) {
	play(t, fresh(), "A",
		step{results(gating("A", "pending")), "absent"},
		step{results(gating("A", "")), "healthy"},
		step{results(gating("A", "red \x1b[31m\r\nline\xff")), "! CheckFailed red  [31m  line\uFFFD"},
		step{results(gating("A", "other")), "CheckFailed red  [31m  line\uFFFD"},
		step{results(gating("A", "")), "! healthy"},
		step{results(), "absent"})
}

// Whatever the inputs, the bridge accepts the conditions, and the same input
// changes nothing, whether or not the agent restarted in between.
func TestSteadyAcrossRestarts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string { return []string{"", "", " ", "fault", strings.Repeat("é\n", 2000)}[random.IntN(5)] }
	percent := func() int64 { return 80 + random.Int64N(21) }
	e := fresh()
	for i := range 1000 {
		in := memoryAt(percent())
		in.Now = epoch.Add(time.Duration(i) * 40 * time.Second)
		in.BufferFill = random.Float64()
		in.ClockOffset = new(time.Duration(random.IntN(30)-15) * time.Second)
		in.Checks = []checks.Result{gating("A", text()), gating("B", text())}
		r := &in.Readings
		r.UnderVoltage, r.GPUFault = new(random.IntN(5) == 0), text()
		for n := range random.IntN(4) {
			fs := mount(fmt.Sprint("/", n, text()), percent())
			fs.ReadOnly = random.IntN(6) == 0
			r.Filesystems = append(r.Filesystems, fs)
			r.Temperatures = append(r.Temperatures, topics.Temperature{Sensor: fmt.Sprint("s", n), Celsius: float64(percent() - 10)})
		}
		all, _ := e.Evaluate(in)
		if err := (topics.State{HeartbeatSeconds: 10, Conditions: all}).Validate(); err != nil {
			t.Fatalf("step %d: %v", i, err)
		}
		again, changed := e.Evaluate(in)
		if diff := cmp.Diff(all, again); diff != "" || len(changed) > 0 {
			t.Fatalf("step %d, repeated: changed %v\n%s", i, changed, diff)
		}
		if _, changed := restarted(stored(t, e)).Evaluate(in); len(changed) > 0 {
			t.Fatalf("step %d, restarted: changed %v", i, changed)
		}
	}
}

func TestThresholds(t *testing.T) {
	for text, want := range map[string]string{
		"{}": "",
		"{celsius: 70, clearAfter: 0s, certificateLeft: 48h, readOnlyMounts: [/boot]}": "",
		"memoryUsedPercent: 0.9": "thresholds.memoryUsedPercent",
		"diskUsedPercent: 101":   "thresholds.diskUsedPercent",
		"hysteresisPercent: -1":  "thresholds.hysteresisPercent",
		"celsius: .nan":          "thresholds.celsius",
		"clockOffset: 10ms":      "thresholds.clockOffset",
		"clearAfter: -1s":        "thresholds.clearAfter",
	} {
		limits := Defaults()
		if err := yaml.Unmarshal([]byte(text), &limits); err != nil {
			t.Fatal(err)
		}
		if err := limits.Validate(); (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	if limits := Defaults(); above(math.NaN(), limits.Celsius, limits.HysteresisCelsius) != fine {
		t.Error("a NaN reading is a fault")
	}
}

func FuzzMigrate(f *testing.F) {
	f.Add("/", "/data")
	f.Add(`/a "b" watching "c"`, "/\xff\n")
	f.Fuzz(func(t *testing.T, a, b string) {
		migrated := func(text string) writableMounts {
			return restarted(Migrate([]topics.Condition{{Type: topics.ReadOnlyFilesystem, Status: true, Message: text}}, "")).writable
		}
		migrated(a)
		want := writableMounts{a: {}, b: {}}
		if text := fmt.Sprintf("watching %q %q", a, b); len(text) <= topics.MaxTextBytes {
			if diff := cmp.Diff(want, migrated(message(text))); diff != "" {
				t.Error(diff)
			}
		}
	})
}
