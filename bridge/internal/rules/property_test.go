package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
)

func forSeeds(t *testing.T, check func(*testing.T, subject, dice)) {
	for _, s := range subjects() {
		for seed := range seeds {
			t.Run(fmt.Sprint(s.name, "/", seed), func(t *testing.T) { check(t, s, seeded(seed)) })
		}
	}
}

func TestEveryBuiltinRuleIsASubject(t *testing.T) {
	for _, rule := range Builtin(Options{}) {
		if rule.Apply != nil && !slices.ContainsFunc(subjects(), func(s subject) bool { return s.rule.Kind == rule.Kind }) {
			t.Errorf("add %s to subjects, so that these tests cover it", rule.Kind)
		}
	}
}

func TestTheRulesAreThoseOfTheKindsTable(t *testing.T) {
	var table []string
	for _, k := range kinds.Builtin() {
		resource, _ := meta.UnsafeGuessKindToResource(gvk(k))
		equal(t, "resource", resource.Resource, k.Resource)
		table = append(table, k.Name())
	}
	equal(t, "kinds", slices.Sorted(slices.Values(table)), slices.Sorted(maps.Keys(registered)))
}

func TestTheAgentRefusesJustWhatTheBridgeWouldLeaveOut(t *testing.T) {
	forSeeds(t, func(t *testing.T, s subject, d dice) {
		for range 5 {
			report := s.freshReport(d, "default")
			out := s.rule.Apply(newObject(s.manifest), Input{Now: noon, Devices: []Device{{Name: "a", Reports: []Report{report}}}})
			leftOut := report.Validate() != nil || slices.ContainsFunc(out.Warnings, func(w Warning) bool { return w.Reason == "UnreadableReport" })
			err := kinds.Check(strings.ToLower(s.rule.Kind.GroupKind().String()), s.rule.Inputs, report.ReportBody)
			if leftOut != (err != nil) {
				t.Errorf("the agent says %v, and the bridge %.200q", err, out.Warnings)
			}
		}
	})
}

func TestAnyOrderOfArrivalGivesTheSameObject(t *testing.T) {
	forSeeds(t, func(t *testing.T, s subject, d dice) {
		type arrival struct {
			device string
			report Report
		}
		var arrivals []arrival
		for _, device := range deviceNames {
			first, second := s.freshReport(d, "default"), s.freshReport(d, "x")
			arrivals = append(arrivals, arrival{device, first})
			// Neither a Job's end nor a generation can wait for a source that has never spoken.
			if second.ObservedGeneration = first.ObservedGeneration; s.rule.Result == nil {
				arrivals = append(arrivals, arrival{device, second})
			}
		}
		var first []map[string]any
		for range 3 {
			d.Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
			object, f := newObject(s.manifest), newFleet(len(deviceNames))
			var out Outcome
			for i, a := range arrivals {
				f[a.device][a.report.Source] = a.report
				out = s.rule.Apply(object, f.input(out.State, noon.Add(time.Duration(i)*time.Second)))
			}
			got := []map[string]any{
				get[map[string]any](object, "spec"), {"outcome": out},
				pruned(statusWithout(object, append(conditionTimes, "startTime", "completionTime")...)),
			}
			if first == nil {
				first = got
			}
			equal(t, "another order", first, got)
		}
	})
}

// pruned returns status less its empty objects, which the API server may keep or drop.
func pruned(status map[string]any) map[string]any {
	for key, value := range status {
		if inner, ok := value.(map[string]any); ok && len(pruned(inner)) == 0 {
			delete(status, key)
		}
	}
	return status
}

func TestApplySettlesAndClearUndoesIt(t *testing.T) {
	forSeeds(t, func(t *testing.T, s subject, d dice) {
		object, f := newObject(s.manifest), newFleet(len(deviceNames))
		set(object, fields(`{theirs: 1, conditions: [{type: Theirs, status: "True"}], businessStatus: [{name: theirs}]}`), "status")
		// What Clear should leave is what it leaves of an object that was never written to.
		want := object.DeepCopy()
		s.rule.Clear(want, nil)
		var out Outcome
		for range 8 {
			f.stir(d, s)
			in := f.input(out.State, noon)
			out = s.rule.Apply(object, in)
			checkSettled(t, s.rule, object, in, out)
			checkBounded(t, object, out)
		}
		if s.rule.Result != nil {
			want = object.DeepCopy()
			remove(want, "status", "active")
			removeCondition(want, jobWaiting)
		}
		s.rule.Clear(object, out.OwnedEntries)
		equal(t, "after Clear", pruned(want.Object), pruned(object.Object))
		equal(t, "another writer's field", 1, get[int64](object, "status", "theirs"))
		if _, ok := trueCondition(object, "Theirs"); !ok {
			t.Error("another writer's condition is gone")
		}
	})
}

func checkBounded(t testing.TB, object *unstructured.Unstructured, out Outcome) {
	t.Helper()
	if size := len(encode(object.Object)); size > 512<<10 { // a third of what etcd takes
		t.Errorf("the object has %d bytes", size)
	}
	if len(out.Warnings) > 3*maxWarnings || !slices.IsSorted(out.OwnedEntries) {
		t.Errorf("%d warnings, and written %.200q", len(out.Warnings), out.OwnedEntries)
	}
	var messages []string
	if len(out.Faults.DevicesAtFault) > v1alpha1.MaxDevicesAtFault {
		t.Errorf("%d devices are listed", len(out.Faults.DevicesAtFault))
	}
	for _, f := range out.Faults.DevicesAtFault {
		messages = append(messages, f.Message)
	}
	for _, w := range out.Warnings {
		messages = append(messages, w.Message)
	}
	for _, c := range get[[]any](object, "status", "conditions") {
		messages = append(messages, stringField(c, "message"))
	}
	for _, m := range messages {
		if len(m) > maxMessageBytes || !utf8.ValidString(m) || strings.ContainsFunc(m, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("not a short line of text: %.2000q", m)
		}
	}
}

// crowd is many devices with the longest names, each with entries of its own.
func (s subject) crowd(devices int) Input {
	d, in := seeded(1), Input{Now: noon}
	samples := make([]Report, 50)
	for i := range samples {
		for samples[i] = s.freshReport(d, "default"); len(samples[i].Status)+len(samples[i].Indicators) > 1000; {
			samples[i] = s.freshReport(d, "default")
		}
	}
	for i := range devices {
		name, report := fmt.Sprintf("d%062d", i), pick(d, samples...)
		report.Counters = map[string]float64{name: 1}
		in.Devices = append(in.Devices, Device{Name: name, Reports: []Report{report}})
	}
	return in
}

func TestOneReportCannotCrowdOutTheOthers(t *testing.T) {
	in := input(`a {"metrics":{"z":1}}`, `b {"metrics":{}}`)
	for i := range kinds.MaxEntries + 1 {
		in.Devices[1].Reports[0].Metrics[fmt.Sprint(i)] = 1
	}
	object := newObject("")
	out := builtin("EdgeService").Apply(object, in)
	equal(t, "metrics", 1, len(get[[]any](object, "status", "metrics")))
	equal(t, "warnings", unreadable("metrics: found 257 entries: use at most 256"), []string{out.Warnings[0].Reason + ": " + out.Warnings[0].Message})
}

func TestWhatDoesNotFitIsCounted(t *testing.T) {
	s := subjects()[0]
	object := newObject("")
	out := s.rule.Apply(object, s.crowd(1500))
	last := out.Warnings[len(out.Warnings)-1]
	var left int
	must(fmt.Sscanf(last.Message, "status.metrics holds 128 KiB and has no room for %d", &left))
	if shown := len(get[[]any](object, "status", "metrics")); last.Reason != "TooManyEntries" || shown == 0 || shown+left < 1500 {
		t.Errorf("%d metrics are shown, with %q", shown, last)
	}
}

func BenchmarkApply(b *testing.B) {
	for _, s := range subjects() {
		for _, devices := range []int{1000, 10000} {
			b.Run(fmt.Sprint(s.name, "/", devices), func(b *testing.B) {
				object, in := newObject(s.manifest), s.crowd(devices)
				for b.Loop() {
					in.Previous = s.rule.Apply(object, in).State
				}
			})
		}
	}
}
