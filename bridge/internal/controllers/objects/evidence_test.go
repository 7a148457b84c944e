package objects

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
)

func (o object) verifiedAt(at time.Time) {
	o.Helper()
	o.shows("status.lastVerifiedTime", `"`+at.UTC().Format(time.RFC3339)+`"`)
}

func TestTheAgeOfTheEvidenceMovesInStepsWithinTheBudget(t *testing.T) {
	w := newWorld(t)
	o := w.edgeService("s", "$W-a")
	b := w.start(setup{})
	a := b.device("$W-a")
	a.report(o, `{status: {phase: Ready}, observedGeneration: 1, ttlSeconds: 3600}`)
	o.shows("status.ready", "1")
	start := b.now()
	o.verifiedAt(start)
	b.barrier()

	writes := b.wrote("/s/status")
	a.stayFor(v1alpha1.VerifyPeriod - time.Second)
	b.controller.queueDueForVerification()
	b.client.RefreshBudget.SetBurst(0)
	a.stayFor(time.Second)
	b.controller.queueDueForVerification()
	b.barrier()
	if more := b.wrote("/s/status") - writes; more != 0 {
		t.Errorf("%d writes before it was due, or with no budget", more)
	}
	b.client.RefreshBudget.SetLimit(rate.Inf)
	o.verifiedAt(start.Add(v1alpha1.VerifyPeriod))
}

func TestAnObjectIsUnknownOnceTheBridgeIsCutOff(t *testing.T) {
	w := newWorld(t)
	o, job := w.edgeService("s", "$W-a"), w.job("j", "$W-a")
	b := w.start(setup{})
	a := b.device("$W-a")
	a.report(o, `{status: {phase: Ready}, observedGeneration: 1, ttlSeconds: 3600}`)
	a.report(job, `{status: {active: 1}}`)
	o.shows("status.ready", "1")
	job.shows("status.active", "1")
	start := b.now()

	b.fleet.Disconnected(nil)
	b.passed.Add(int64(2*time.Minute + time.Second))
	b.fleet.Tick()
	for _, o := range []object{o, job} {
		w.await("the reason", "true", func() string {
			conditions := o.field("status.conditions")
			return fmt.Sprint(strings.Contains(conditions, `"reason":"BrokerUnreachable","status":"Unknown"`))
		})
	}
	o.shows("status.ready", "0")
	o.verifiedAt(start)
}

func TestARecordOfManyDevicesChangesOnePageAtATime(t *testing.T) {
	w := newWorld(t)
	names := sets.New[string]()
	for i := range 2*pageDevices + 1 {
		names.Insert(fmt.Sprintf("%s-%04d", w.name, i))
	}
	o := w.edgeService("s", strings.Join(sets.List(names), ","))
	b := w.start(setup{})
	stored := func() (devices, count int) {
		for _, p := range b.controller.assignmentRecords.about(o.ref) {
			for _, page := range p {
				if page.Spec.Assignment.RecordUID == page.UID {
					devices, count = devices+len(page.Spec.Assignment.Devices), count+1
				}
			}
		}
		return devices, count
	}
	w.await("the devices and pages", "2001 3", func() string { return fmt.Sprint(stored()) })

	writes := b.wrote("/s.assignment-0.") + b.wrote("/s.assignment-1.")
	o.patch(`{metadata: {annotations: {outvane.dev/devices: "` + strings.Join(sets.List(names.Insert("a-first")), ",") + `"}}}`)
	w.await("the devices and pages", "2002 3", func() string { return fmt.Sprint(stored()) })
	if more := b.wrote("/s.assignment-0.") + b.wrote("/s.assignment-1.") - writes; more != 0 {
		t.Errorf("one more device caused %d writes of full pages", more)
	}
	o.delete()
	w.await("the devices and pages", "0 0", func() string { return fmt.Sprint(stored()) })
}
