package objects

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/topics"
)

// listsAtFault waits until the object's own EdgeReport lists these devices, each as "name reason".
func (b *bridge) listsAtFault(o object, want ...string) {
	b.Helper()
	b.await("the devices at fault", strings.Join(want, ", "), func() string {
		own := b.controller.reports.get(o.ref, reportKey{uid: types.UID(o.uid)})
		if own == nil {
			return "no EdgeReport"
		}
		var got []string
		for _, f := range own.Spec.DevicesAtFault {
			got = append(got, f.Name+" "+f.Reason)
		}
		return strings.Join(got, ", ")
	})
}

func TestAFlappingDeviceDoesNotDoubleTheWrites(t *testing.T) {
	w := newWorld(t)
	o := w.create(`{apiVersion: apps/v1, kind: Deployment, ` + metadata("flaps", "$W-a") + `,
		spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: c}]}}}}`)
	b := w.start(setup{rules: builtin("Deployment")})
	a, start := b.device("$W-a"), time.Now()
	const flaps = 13
	for i := range flaps {
		a.report(o, fmt.Sprintf(`{status: {updatedReplicas: 1, availableReplicas: %d}, observedGeneration: 1}`, i%2))
		w.await("the status", "true", func() string {
			return fmt.Sprint(strings.Contains(o.field("status.conditions"), fmt.Sprint(" availableReplicas=", i%2)))
		})
	}
	// Once at first, and then after gaps that double.
	writes, allowed := b.wrote("/edgereports/flaps.")-b.wrote("/flaps.assignment-"), 1+bits.Len(uint(time.Since(start)/minFaultGap)+1)
	if writes > allowed {
		t.Errorf("%d flaps cost %d writes of the EdgeReport, and %d are allowed", flaps, writes, allowed)
	}
	b.listsAtFault(o, "$W-a InProgress")
}

func TestTheListOfAFlappingObjectEndsUpRidingOnItsVerification(t *testing.T) {
	p, ref, start := newFaultPacer(func(topics.ObjectRef) {}), topics.ObjectRef{Name: "o"}, time.Now()
	var extra []time.Duration
	for passed := time.Duration(0); passed < time.Hour; passed += 10 * time.Second {
		now, verifying := start.Add(passed), passed%v1alpha1.VerifyPeriod == 0
		p.forgetQuiet(now)
		if !verifying && p.allows(ref, now) {
			extra = append(extra, passed)
		} else if !verifying {
			continue
		}
		p.saved(ref, now)
	}
	if len(extra) > 5 || slices.Max(extra) > 2*time.Minute {
		t.Errorf("an hour of flapping cost writes at %v", extra)
	}
	if p.forgetQuiet(start.Add(time.Hour + faultQuietPeriod)); len(p.objects) > 0 {
		t.Error("a quiet object is still paced")
	}
}

func TestAFailedJobOfTheFirstReleaseGetsItsListAndKeepsItsMessage(t *testing.T) {
	w := newWorld(t)
	o := w.job("j", "$W-a,$W-b")
	const failed = `status: "True", reason: JobFailed, message: "Failed on 2 of the devices: $W-a, $W-b; $W-a says: disk full"`
	o.patch(`{status: {startTime: "2026-01-01T00:00:00Z", conditions: [{type: FailureTarget, `+failed+`}, {type: Failed, `+failed+`}]}}`, "status")
	b := w.start(setup{})
	b.device("$W-a") // its report is gone
	b.device("$W-b").report(o, `{status: {failed: 1, conditions: [{type: Failed, status: "True"}]}}`)
	o.shows("status.failed", "1")
	b.listsAtFault(o, "$W-a Failed", "$W-b Failed")
	if got := o.field("status.conditions"); strings.Count(got, w.expand("2 of the devices: $W-a, $W-b; $W-a says: disk full")) != 2 {
		t.Errorf("the conditions are %s", got)
	}
}
