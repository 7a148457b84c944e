package rules

import (
	"encoding/json"
	"testing"

	"github.com/outvane/outvane/api/v1alpha1"
)

// FuzzReport gives the same report, from two devices, to every rule.
func FuzzReport(f *testing.F) {
	all := subjects()
	for i, s := range all {
		for seed := range 4 {
			if body := encode(s.report(seeded(i*4 + seed))); len(body) < 2000 {
				f.Add(body)
			}
		}
	}
	f.Add([]byte(k3sJob))
	f.Fuzz(func(t *testing.T, body []byte) {
		report := Report{Source: "default", Fresh: true}
		if json.Unmarshal(body, &report.ReportBody) != nil {
			report = Report{Source: "default", Fresh: true}
			report.Status, report.Indicators = body, body
		}
		in := Input{Now: noon, Devices: []Device{{Name: "a", Reports: []Report{report}}, {Name: "b", Reports: []Report{report}}}}
		for _, s := range all {
			object := newObject(s.manifest)
			out := s.rule.Apply(object, in)
			checkSettled(t, s.rule, object, in, out)
			checkBounded(t, object, out)
		}
	})
}

// FuzzJobResult checks that a checkpoint means to the rule what its report did.
func FuzzJobResult(f *testing.F) {
	for _, report := range []string{jobDone, jobBroke, k3sJob, `{"status":{"active":-0.0}}`} {
		f.Add([]byte(input("a " + report).Devices[0].Reports[0].Status))
	}
	f.Fuzz(func(t *testing.T, status []byte) {
		result, err := builtin("Job").Result(status)
		if err != nil {
			return
		}
		apply := func(status []byte) map[string]any {
			object, in := newObject(managedJob), input("a {}")
			in.Devices[0].Reports[0].Status = status
			builtin("Job").Apply(object, in)
			return object.Object
		}
		equal(t, "from the checkpoint", apply(status), apply(result))
		equal(t, "the result of a result", string(result), string(must(builtin("Job").Result(result))))
	})
}

func FuzzCombineAnnotation(f *testing.F) {
	f.Add("queue=sum, ms = max,")
	f.Add("=,uploadCloudRatio=min,a=b=c,\x1b")
	f.Fuzz(func(t *testing.T, value string) {
		rule, object, in := builtin("JointInferenceService"), newObject(""), input("a"+stockWorker(4, 1, `,"queue":1`), "b!"+stockWorker(4, 1, ""))
		object.SetAnnotations(map[string]string{v1alpha1.CombineAnnotation: value})
		out := rule.Apply(object, in)
		checkBounded(t, object, out)
		equal(t, "metrics", 4, len(get[[]any](object, "status", "metrics")))
	})
}

func FuzzCustom(f *testing.F) {
	f.Add("example.com/v1", "Camera", "status.event.text", "status.a.b", "latest", "")
	f.Add("example.com/v1", "Camera", "metrics.fps", "status.fps", "join", "int32")
	f.Add("v1", "Secret", "counters.frames", "data.x", "sum", "integer")
	in := input("a " + manual("Your own kinds")[2])
	f.Fuzz(func(t *testing.T, apiVersion, kind, from, to, combine, valueType string) {
		rule, err := Custom{apiVersion, kind, []CustomField{{from, to, combine, valueType}}}.Rule()
		if err != nil {
			return
		}
		if rule.Kind.Group == "" {
			t.Fatalf("accepted the core kind %s", rule.Kind)
		}
		object := newObject("")
		checkSettled(t, rule, object, in, rule.Apply(object, in))
		rule.Clear(object, nil)
		equal(t, "after Clear", newObject("").Object, pruned(object.Object))
	})
}
