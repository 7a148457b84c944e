package rules

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
)

// faultsOf applies a rule, and returns the list from wherever the kind keeps it.
func faultsOf(rule Rule, object *unstructured.Unstructured, in Input) (faults v1alpha1.DeviceFaults) {
	out := rule.Apply(object, in)
	if rule.Kind.Group != v1alpha1.GroupVersion.Group {
		return out.Faults
	}
	if err := json.Unmarshal(encode(object.Object["status"]), &faults); err != nil {
		panic(err)
	}
	return faults
}

func TestEachKindListsItsDevicesAtFault(t *testing.T) {
	const absent = "{y NoReport no fresh report} {z Stale stale}"
	for name, c := range map[string]struct {
		reports []string
		want    string
	}{
		"edgeservice": {
			[]string{`a {"status":{"phase":"Ready"}}`, `b {"status":{"phase":"Pending"}}`, `c {"status":{"phase":"Ready"},"observedGeneration":7}`,
				`d {"status":{"phase":"Failed","message":"x), a (forged"}}`},
			"{d Failed x), a (forged} {b InProgress Pending} {c OldGeneration on another generation} " + absent,
		},
		"deployment": {
			[]string{"a " + healthy["deployment"].report, `b {"status":{"updatedReplicas":1}}`,
				`c {"status":{"conditions":[{"type":"Progressing","reason":"ProgressDeadlineExceeded"}]}}`},
			"{c Failed progress deadline exceeded} {b InProgress 0 of 1 available} " + absent,
		},
		"job":     {[]string{"a " + jobDone, `b {"status":{"active":1}}`}, "{b InProgress source default} {y NoReport no report} {z Stale stale}"},
		"joint":   {[]string{"a {}", `b/w {"status":{"phase":"train","status":"failed"}}`}, "{b Failed worker w (train)} " + absent},
		"service": {[]string{"a {}"}, absent},
		"profile": {[]string{"a {}"}, absent},
		"camera":  {[]string{"a {}"}, absent},
	} {
		s, in := subjectNamed(name), input(append(c.reports, "y", "z")...)
		in.Devices[len(in.Devices)-1].Stale = true
		equal(t, name, "{["+c.want+"] 0}", fmt.Sprint(faultsOf(s.rule, newObject(s.manifest), in)))

		in.CutOff = true
		for _, f := range faultsOf(s.rule, newObject(s.manifest), in).DevicesAtFault {
			equal(t, name+", cut off", v1alpha1.ReasonBrokerUnreachable, f.Reason)
		}
	}
}

func TestTheListIsBoundedAndKeepsTheFailures(t *testing.T) {
	var lines []string
	for i := range 120 {
		lines = append(lines, fmt.Sprintf("d%03d", i))
	}
	faults := faultsOf(builtin("EdgeService"), newObject(""), input(append(lines, `z {"status":{"phase":"Failed"}}`)...))
	equal(t, "listed, more and first", "50 71 z", fmt.Sprint(len(faults.DevicesAtFault), faults.MoreAtFault, " ", faults.DevicesAtFault[0].Name))
}

func TestAJobThatFailedUnderTheFirstReleaseIsMigratedOnce(t *testing.T) {
	long := strings.Repeat("n", 63)
	for message, want := range map[string]string{
		"Failed on 1 of the devices: b":                                    "{[{b Failed }] 0}",
		"Failed on 2 of the devices: b, c; c says: full; x says: 1 and 2":  "{[{b Failed } {c Failed full; x says: 1 and 2}] 0}",
		"Failed on 9 of the devices: " + long + " and 8 more":              "{[{" + long + " Failed }] 8}",
		"Failed on 9 of the devices: b, c and 7 more; b says: out of disk": "{[{b Failed out of disk} {c Failed }] 7}",
		"Job has reached the specified backoff limit":                      "{[] 0}",
	} {
		rule, object, in := builtin("Job"), newObject(managedJob), input("b", "c") // both have withdrawn their reports
		setFinalCondition(object, jobFailed, "JobFailed", message, noon)
		out := rule.Apply(object, in)
		equal(t, "the list", want, fmt.Sprint(out.Faults))
		wantCondition(t, object, jobFailed, "True JobFailed: "+message, "")

		if in.Previous = out.State; out.Faults.Count() > 0 {
			setFinalCondition(object, jobFailed, "JobFailed", "Failed on 99 of the devices: x", noon)
			equal(t, "the list, once it is saved", want, fmt.Sprint(rule.Apply(object, in).Faults))
		}
	}
}
