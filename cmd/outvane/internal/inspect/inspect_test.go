package inspect

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds/placement"
)

func TestADeviceIsReadyOnlyByAWholeAndCurrentList(t *testing.T) {
	var all []v1alpha1.EdgeDevice
	for _, name := range []string{"a", "b", "c", "foreign"} {
		all = append(all, v1alpha1.EdgeDevice{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     v1alpha1.EdgeDeviceStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}}},
		})
	}
	all[3].Labels = map[string]string{v1alpha1.FleetLabel: "other"}
	const service, deployment = "apiVersion: outvane.dev/v1alpha1, kind: EdgeService", "apiVersion: apps/v1, kind: Deployment"
	const unknown, list = "a Online|b Online|c Online", `assigned: 3, devicesAtFault: [{name: a, reason: Failed, message: "x), b (forged"}]`
	const whole, partial = "a Failed x), b (forged|b Ready|c Ready", "a Failed x), b (forged|b Online|c Online"
	for name, c := range map[string]struct{ kind, reason, record, want string }{
		"all are ready":      {service, "DevicesReady", "assigned: 3", "a Ready|b Ready|c Ready"},
		"one has come since": {service, "DevicesReady", "assigned: 2", unknown},
		"one has failed":     {service, "DevicesFailed", list, whole},
		"one is waited for":  {service, "DevicesNotReady", "assigned: 3, devicesAtFault: [{name: b, reason: NoReport}]", "b Waiting NoReport|a Ready|c Ready"},
		"there are more":     {service, "DevicesFailed", list + ", moreAtFault: 1", partial},
		"it is not sent":     {service, "TooLarge", list, partial},
		"a rollout is complete": {service, "DevicesReady", "rollout: {devices: 3}, devicesAtFault: [{name: a, reason: TimedOut}, {name: b, reason: Unsupported}]",
			"a Failed TimedOut|b Waiting Unsupported|c Ready"},
		"the first release": {service, "DevicesFailed", "assigned: 3", unknown},
		"another kind":      {deployment, "DevicesFailed", list + ", conditionDigest: '" + v1alpha1.ConditionDigest("m") + "'", whole},
		"its list lags":     {deployment, "DevicesFailed", list + ", conditionDigest: '" + v1alpha1.ConditionDigest("earlier") + "'", partial},
		"it has recovered":  {deployment, "DevicesReady", list, "a Ready|b Ready|c Ready"},
	} {
		var object unstructured.Unstructured
		var own v1alpha1.EdgeReport
		status, into := map[bool]string{true: "True", false: "False"}[c.reason == "DevicesReady"], c.record
		if c.kind != service {
			into = "replicas: 1"
			if err := yaml.UnmarshalStrict([]byte("spec: {"+c.record+"}"), &own); err != nil {
				t.Fatal(err)
			}
		}
		manifest := fmt.Sprintf(`{%s, status: {%s, conditions: [{type: Goal, status: %q, reason: %s, message: m}]}}`, c.kind, into, status, c.reason)
		if err := yaml.Unmarshal([]byte(manifest), &object); err != nil {
			t.Fatal(err)
		}
		var got []string
		facts := objectFacts{fleet: "default", faults: faultsOf(&object, "Goal", &own)}
		for _, d := range facts.deviceStates(placement.Placement{Names: sets.New("a", "b", "c", "foreign")}, all) {
			if (d.Device == "foreign") != (d.State == otherFleet) {
				t.Errorf("%s: %+v", name, d)
			} else if d.State != otherFleet {
				got = append(got, strings.TrimSpace(fmt.Sprint(d.Device, " ", d.State, " ", d.Detail)))
			}
		}
		if got := strings.Join(got, "|"); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
