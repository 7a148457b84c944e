package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// healthy has, for each subject with a condition, a report that makes it true.
var healthy = map[string]struct{ condition, report string }{
	"edgeservice": {"Ready", `{"status":{"phase":"Ready"},"counters":{"frames":7}}`},
	"deployment":  {"EdgeReady", `{"status":{"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}}`},
	"statefulset": {"EdgeReady", `{"status":{"replicas":1,"updatedReplicas":1,"readyReplicas":1,"currentRevision":"a","updateRevision":"a"}}`},
	"daemonset":   {"EdgeReady", `{"status":{"desiredNumberScheduled":1,"updatedNumberScheduled":1,"numberReady":1,"numberAvailable":1}}`},
}

func subjectNamed(name string) subject {
	all := subjects()
	return all[slices.IndexFunc(all, func(s subject) bool { return s.name == name })]
}

// conditionOf returns "STATUS REASON: MESSAGE", or "absent".
func conditionOf(object *unstructured.Unstructured, kind string) string {
	conditions, i := findCondition(object, kind)
	if i < 0 {
		return "absent"
	}
	return fmt.Sprintf("%s %s: %s", stringField(conditions[i], "status"), stringField(conditions[i], "reason"), stringField(conditions[i], "message"))
}

func wantCondition(t *testing.T, object *unstructured.Unstructured, kind, start, part string) {
	t.Helper()
	if got := conditionOf(object, kind); !strings.HasPrefix(got, start) || !strings.Contains(got, part) {
		t.Errorf("%s is %q, want %q with %q", kind, got, start, part)
	}
}

func TestNothingIsGreenWithoutWholeAndCurrentEvidence(t *testing.T) {
	for name, h := range healthy {
		for doubt, c := range map[string]struct {
			edit        func(*Input)
			start, part string
		}{
			"cut off":  {func(in *Input) { in.CutOff = true }, "Unknown BrokerUnreachable", ""},
			"not sent": {func(in *Input) { in.NotSent = &Warning{"TooLarge", "It is too large"} }, "False TooLarge", "It is too large"},
			"stale":    {func(in *Input) { in.Devices[0] = Device{Name: "a", Stale: true} }, "False", "a (stale)"},
			"expired source": {func(in *Input) {
				in.Devices[0].Reports = append(in.Devices[0].Reports, Report{Source: "x", Expired: true})
			}, "False", "a (no fresh report from x)"},
			"unreadable source": {func(in *Input) {
				in.Devices[0].Reports = append(in.Devices[0].Reports, input(`a/x {"status":{"phase":1,"replicas":-1,"numberReady":-1}}`).Devices[0].Reports...)
			}, "False", "a (no fresh report from x)"},
		} {
			t.Run(name+"/"+doubt, func(t *testing.T) {
				l := create(t, subjectNamed(name))
				// Neither a source that only measures nor one that has left a total has a say.
				in := input("a "+h.report, `a/meter {"metrics":{"fps":1},"observedGeneration":0}`, `a/old! {"counters":{"frames":1}}`)
				l.apply(in)
				wantCondition(t, l.stored, h.condition, "True", "")
				c.edit(&in)
				l.apply(in)
				wantCondition(t, l.stored, h.condition, c.start, c.part)
				if name != "edgeservice" {
					equal(t, "observedGeneration, which kubectl rollout status goes by", 0, get[int64](l.stored, "status", "observedGeneration"))
				}
			})
		}
	}
}

func TestCutOffKeepsTotalsAndNoMore(t *testing.T) {
	object, in := newObject(""), input("a "+healthy["edgeservice"].report, `a/meter {"metrics":{"fps":1}}`)
	in.CutOff = true
	builtin("EdgeService").Apply(object, in)
	equal(t, "status", fields(`{observedGeneration: 1, assigned: 1, reporting: 0, ready: 0, failed: 0, upToDate: 0,
		metrics: [{name: frames, sum: 7, min: 7, mean: 7, max: 7}]}`), statusWithout(object, "conditions", "devicesAtFault"))
}

func TestEveryConditionShowsTheAgeOfItsEvidence(t *testing.T) {
	first, second := noon.Add(-10*time.Minute), noon.Add(-5*time.Minute)
	for name, h := range healthy {
		t.Run(name, func(t *testing.T) {
			l, in := create(t, subjectNamed(name)), input("a "+h.report)
			in.Verified = first
			l.apply(in)
			want := strings.ReplaceAll(string(encode(l.stored.Object["status"])), timestamp(first), timestamp(second))
			if !strings.Contains(want, timestamp(second)) {
				t.Fatalf("no time in %s", want)
			}
			in.Verified, in.Now = second, noon.Add(time.Minute)
			l.apply(in)
			equal(t, "a later time, and no other change", want, string(encode(l.stored.Object["status"])))
		})
	}
}

func TestAFailedWorkerIsNotHealedBySilence(t *testing.T) {
	const failed, running = ` {"status":{"status":"failed"}}`, ` {"status":{"status":"running"}}`
	stale := func(in Input, device int) Input {
		in.Devices[device].Stale = true
		return in
	}
	cutOff := input("a/w"+running, "b")
	cutOff.CutOff = true
	rule, object := builtin("JointInferenceService"), newObject(`status: {conditions: [{type: WorkerFailed, status: "True"}]}`)
	var state State
	for i, step := range []struct {
		in          Input
		start, part string
	}{
		{stale(input("a", "b"), 0), "Unknown", "stale: a"}, // as the first release left it, with no record of the worker
		{input("a/w"+running, "b"), "absent", ""},
		{input("a/w"+failed, "b"), "True", "a/w"},
		{input("a/other"+running, "a/w! {}", "b"), "Unknown", "a/w"},
		{stale(input("a", "b"), 0), "Unknown", "stale: a"},
		{cutOff, "Unknown BrokerUnreachable", ""},
		{stale(input("a", "b/w"+running), 0), "Unknown", "a/w"},
		{stale(input("a/w"+running, "b"), 1), "absent", ""},
		{input("a/w"+failed, "b"), "True", "a/w"},
		{input("a", "b"), "absent", ""}, // withdrawn
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			step.in.Previous = state
			out := rule.Apply(object, step.in)
			state = out.State
			wantCondition(t, object, "WorkerFailed", step.start, step.part)
			checkSettled(t, rule, object, step.in, out)
		})
	}

	in := input("a/new"+running, "a/old! {}")
	in.Previous = rule.Apply(object, input("a/old"+failed)).State
	object.SetGeneration(2)
	rule.Apply(object, in)
	wantCondition(t, object, "WorkerFailed", "absent", "")
}

func TestACustomRuleAnswersOnlyForWhatItHears(t *testing.T) {
	rule := must(customRule(withFields(`{from: status.hot, to: status.anyHot, combine: any}, {from: status.up, to: status.allUp, combine: all}`)))
	const fine = ` {"status":{"hot":false,"up":true}}`
	for want, edit := range map[string]func(*Input){
		`{anyHot: false, allUp: true}`:  func(*Input) {},
		`{anyHot: false, allUp: false}`: func(in *Input) { in.NotSent = &Warning{} },
		`{allUp: false}`:                func(in *Input) { in.Devices[1] = Device{Name: "b", Stale: true} },
		`{allUp: false} # expired`: func(in *Input) {
			in.Devices[1].Reports = append(in.Devices[1].Reports, Report{Source: "x", Expired: true})
		},
		`{}`: func(in *Input) { in.CutOff = true },
	} {
		t.Run(want, func(t *testing.T) {
			object, in := newObject(""), input("a"+fine, "b"+fine)
			edit(&in)
			rule.Apply(object, in)
			equal(t, "status", fields(want), statusWithout(object))
		})
	}
}
