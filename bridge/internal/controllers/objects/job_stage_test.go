package objects

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/outvane/outvane/topics"
)

const jobCompleted = `{status: {succeeded: 1, conditions: [{type: Complete, status: "True"}]}}`

func (o object) hasCondition(fragment string) {
	o.Helper()
	o.await("a condition with "+fragment, "true", func() string {
		return fmt.Sprint(strings.Contains(o.field("status.conditions"), o.expand(fragment)))
	})
}

// selectingJob makes the EdgeDevices $W-a, $W-b and $W-c, and a Job that selects them.
func (w world) selectingJob() (job object, devices map[string]object) {
	w.Helper()
	devices = map[string]object{}
	for _, name := range []string{"a", "b", "c"} {
		devices[name] = w.edgeDevice("$W-"+name, "outvane.dev/fleet: $W, wave: one")
	}
	job = w.job("j", "")
	job.patch(`{metadata: {annotations: {outvane.dev/devices: null, outvane.dev/selector: wave}}}`)
	return job, devices
}

const unlabel = `{metadata: {labels: {wave: null}}}`

func TestADeviceOutOfReachStaysInAJobThatItMayHaveStarted(t *testing.T) {
	w := newWorld(t)
	job, devices := w.selectingJob()
	b := w.start(setup{})
	a, away, idle := b.device("$W-a"), b.device("$W-b"), b.device("$W-c")
	for _, d := range []device{a, away, idle} {
		d.holds("j")
	}
	away.leave()
	devices["b"].patch(unlabel)
	devices["c"].patch(unlabel)
	idle.holds()
	a.report(job, jobCompleted)
	job.shows("status.succeeded", "1")
	job.shows("status.completionTime", "null")
	job.hasCondition("waiting for: $W-b (stale)")
}

func TestADeviceThatComesBackWithNoReportLeavesTheJob(t *testing.T) {
	w := newWorld(t)
	job, devices := w.selectingJob()
	b := w.start(setup{})
	away := b.device("$W-b")
	away.holds("j")
	away.leave()
	devices["b"].patch(unlabel)
	job.warned("MayHaveStarted", "$W-b")
	say(away, topics.KindPresence, topics.Presence{Online: true, RunID: "run", ConnectionID: "d"})
	away.sample()
	away.holds()
}

func TestAJobOfTheFirstReleaseKeepsTheDevicesThatHaveReported(t *testing.T) {
	w := newWorld(t)
	job, devices := w.selectingJob()
	devices["b"].patch(unlabel)
	devices["c"].patch(unlabel)
	job.patch(`{status: {startTime: "2026-01-01T00:00:00Z"}}`, "status")
	w.create(fmt.Sprintf(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeReport, metadata: {name: %s, labels: {outvane.dev/fleet: $W}},
		spec: {object: %s, uid: %s, device: $W-b, sources: [{source: default, status: {active: 1}}]}}`,
		reportName(job.ref, reportKey{types.UID(job.uid), w.expand("$W-b")}), job.ref, job.uid))
	w.start(setup{}).device("$W-a").report(job, jobCompleted)
	job.shows("status.succeeded", "1")
	job.shows("status.completionTime", "null")
	job.hasCondition("1 of 2 devices have completed; waiting for: $W-b")
}

func TestAJobKeepsItsConditionsWhenItsOnlyReportingDeviceIsSkipped(t *testing.T) {
	w := newWorld(t)
	job := w.job("j", "$W-a,$W-b")
	b := w.start(setup{})
	b.device("$W-b")
	b.device("$W-a").report(job, `{status: {active: 1}}`)
	job.shows("status.active", "1")
	job.patch(`{metadata: {annotations: {outvane.dev/skip-devices: $W-a}}}`)
	job.hasCondition("0 of 1 devices have completed; waiting for: $W-b")
	job.hasCondition("goes on without $W-a")
}
