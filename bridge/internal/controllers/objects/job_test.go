package objects

import (
	"strings"
	"testing"
	"time"
)

func (w world) jobWith(spec, devices string) object {
	w.Helper()
	return w.create(`{apiVersion: batch/v1, kind: Job, ` + metadata("j", devices) + `,
		spec: {` + spec + `, managedBy: outvane.dev/bridge, template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}}`)
}

func (o object) hasNotFailed(b *bridge) {
	o.Helper()
	if b.barrier(); strings.Contains(o.field("status.conditions"), "FailureTarget") {
		o.Fatalf("the Job has failed: %s", o.field("status"))
	}
}

func TestADeadlineFailsAJobWithNoReportAndTakesItBack(t *testing.T) {
	w := newWorld(t)
	job := w.jobWith("activeDeadlineSeconds: 600", "$W-a,$W-dead,$W-never")
	b := w.start(setup{})
	a := b.device("$W-a")
	b.device("$W-dead").leave()
	a.holds("j")
	job.hasCondition("EdgeWaiting")
	a.stayFor(590 * time.Second)
	job.hasNotFailed(b)
	a.stayFor(10*time.Second + time.Since(b.start) + time.Second)
	job.hasCondition(`"reason":"DeadlineExceeded"`)
	job.hasCondition("$W-dead (stale)")
	a.holds()
}

func TestADeadlineWaitsForResultsThatTheBridgeHasMissed(t *testing.T) {
	w := newWorld(t)
	job := w.jobWith("activeDeadlineSeconds: 600", "$W-a")
	b := w.start(setup{})
	a := b.device("$W-a")
	a.report(job, `{status: {active: 1}}`)
	job.shows("status.active", "1")

	b.fleet.Disconnected(nil)
	b.passed.Add(int64(time.Hour))
	b.fleet.Tick()
	job.hasCondition("BrokerUnreachable")
	b.connect()
	b.device("$W-other").stayFor(7 * time.Second)
	job.hasNotFailed(b)
	a.report(job, jobCompleted)
	a.sample()
	job.hasCondition(`"type":"Complete"`)
}

func TestASuspendedJobLeavesItsDevicesAndKeepsItsResults(t *testing.T) {
	w := newWorld(t)
	job := w.jobWith("suspend: true", "$W-a,$W-b,$W-c")
	b := w.start(setup{})
	done, busy, idle := b.device("$W-a"), b.device("$W-b"), b.device("$W-c")
	job.hasCondition("JobSuspended")
	if sent := b.assignmentsSent(); sent != 0 {
		t.Errorf("%d messages were sent", sent)
	}
	job.patch(`{spec: {suspend: false}}`)
	for _, d := range []device{done, busy, idle} {
		d.holds("j")
	}
	done.report(job, jobCompleted)
	job.shows("status.succeeded", "1")
	first := done.manifest(job)

	job.patch(`{spec: {suspend: true}}`)
	busy.holds()
	idle.holds()
	busy.report(job, jobCompleted)
	job.shows("status.succeeded", "2")
	busy.report(job, `{withdrawn: true, withdrawal: "00000000000000a1"}`)
	b.barrier()

	job.patch(`{spec: {suspend: false}}`)
	idle.holds("j")
	if b.barrier(); done.manifest(job) != first || busy.manifest(job) != "" {
		t.Errorf("a device that had completed was sent the Job again: %s %s", done.manifest(job), busy.manifest(job))
	}
	idle.report(job, jobCompleted)
	job.hasCondition(`"type":"Complete"`)
	done.holds()
}
