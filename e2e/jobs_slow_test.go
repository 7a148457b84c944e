//go:build slow

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestSlowADeadlineHoldsAcrossARestartAndOnADeviceThatIsOffline(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge("--leader-elect=false")
	good, away := s.StartAgent(named(s, "good")), s.StartAgent(named(s, "away"))
	files := assignObject(t, s, "files", `{apiVersion: v1, kind: ConfigMap, data: {a.txt: one}, binaryData: {b.bin: AAH/}}`, away)
	job := assignObject(t, s, "job", strings.Replace(managedJobYAML, "spec: {", "spec: {activeDeadlineSeconds: 3600, ", 1), good, away)
	job.reaches(`{}`, good, away)
	job.report(good, jobCompleteReport, 1)
	job.shows(t, `status: {succeeded: 1}`)
	files.reaches(`{data: {a.txt: one}}`, away)
	s.Cluster.Kubectl(t, "patch", files.arg(), "-p", `{"data": {"a.txt": "two"}}`)
	files.reaches(`{data: {a.txt: two}}`, away)

	// The deadline is shortened only now, so that a slow machine cannot miss it in the steps above.
	seconds := int(time.Since(job.shows(t, `{}`).GetCreationTimestamp().Time).Seconds()) + 30
	s.Cluster.Kubectl(t, "patch", job.arg(), "-p", fmt.Sprintf(`{"spec": {"activeDeadlineSeconds": %d}}`, seconds))
	job.reaches(fmt.Sprintf(`{spec: {activeDeadlineSeconds: %d}}`, seconds), away)
	away.Link.Cut()
	bridge.Kill()
	bridge.Restart()
	job.showsCondition(t, `{type: Failed, status: "True", reason: DeadlineExceeded}`, away.Name)
	job.leaves(good)
	job.leaves(away)
	files.reaches(`{data: {a.txt: two}, binaryData: {b.bin: AAH/}}`, away)

	good.Do("DELETE", "/v1/reports/"+job.path(), "")
	awaitPrinted(t, viewer(s, "explain", job.arg(), "--kubeconfig", s.Cluster.Kubeconfig), `-away +Failed +no result by the deadline`, `-good +Complete`)
	awaitPrinted(t, viewer(s, "explain", files.arg(), "--kubeconfig", s.Cluster.Kubeconfig), `^Status: +none: a ConfigMap has no status`, `-away +Stale`)
}
