package inspect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds/placement"
)

func TestOnlyAMessageThatAddsUpIsBelieved(t *testing.T) {
	var all []v1alpha1.EdgeDevice
	for _, name := range []string{"a", "b", "c", "foreign"} {
		all = append(all, v1alpha1.EdgeDevice{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     v1alpha1.EdgeDeviceStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}}},
		})
	}
	all[3].Labels = map[string]string{v1alpha1.FleetLabel: "other"}
	const unproven = "a Live|b Live|c Live"
	for message, want := range map[string]string{
		"3 of 3 devices are ready": "a Ready|b Ready|c Ready",
		"1 of 3 devices are ready; failed: c (slow (5s), retrying); waiting for: a":                               "c Failed slow (5s), retrying|a Waiting|b Ready",
		"1 of 3 devices are ready; waiting for: a (Pending) and 1 more":                                           "a Waiting Pending|b Live|c Live",
		"2 of 3 devices report: replicas=2; waiting for: b (not ready)":                                           "b Waiting not ready|a Ready|c Ready",
		"2 of 3 devices report: replicas=2; waiting for: retired (not ready)":                                     unproven,
		"2 of 3 devices are ready; failed: a (x), b (forged)":                                                     unproven,
		"1 of 3 devices are ready; failed: a (x); waiting for: c (y), b (z)":                                      unproven,
		"As of 2026-03-01T12:00:00Z: 3 of 3 devices report: replicas=2; failed: a (late); waiting for: b (stale)": "a Failed late|b Waiting stale|c Ready",
		"4 of 4 devices are ready": unproven,
	} {
		place := placement.Placement{Names: sets.New("a", "b", "c", "foreign")}
		var got []string
		for _, v := range (judge{fleet: "default", current: true}).verdicts(place, all, []metav1.Condition{{Message: message}}) {
			if (v.Device == "foreign") != (v.Standing == elsewhere) {
				t.Errorf("%+v", v)
			} else if v.Standing != elsewhere {
				got = append(got, strings.TrimSpace(fmt.Sprint(v.Device, " ", v.Standing, " ", v.Evidence)))
			}
		}
		if diff := cmp.Diff(want, strings.Join(got, "|")); diff != "" {
			t.Error(message, diff)
		}
	}
}

func FuzzADeviceCannotAccuseAnother(f *testing.F) {
	for _, words := range []string{"no lens", "x), b (forged", "x) and 0 more; waiting for: b (y"} {
		f.Add(words)
	}
	f.Fuzz(func(t *testing.T, words string) {
		r, believed := readRoll("1 of 3 devices are ready; failed: a ("+words+"), c", sets.New("a", "b", "c"))
		if _, accused := r.named["b"]; believed && (accused || r.named["c"] != Verdict{"c", failed, ""}) {
			t.Errorf("believed %+v", r)
		}
	})
}
