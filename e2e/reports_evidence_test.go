package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

const (
	readyReport     = `{"status": {"phase": "Ready"}}`
	jobFailedReport = `{"status": {"failed": 1, "conditions": [{"type": "Failed", "status": "True"}]}}`
)

func (o assignedObject) reportAs(agent *stack.Agent, source, body string) string {
	o.T.Helper()
	return agent.Do("PUT", "/v1/reports/"+o.path()+"?source="+source, body)
}

func (o assignedObject) completes(t *testing.T) {
	t.Helper()
	o.Cluster.Kubectl(t, "wait", "--for=condition=complete", "--timeout="+sandbox.Timeout.String(), o.arg())
}

func TestALeftoverFailureFailsNoLaterJob(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	agent.Do("PUT", "/v1/reports/job/default/"+named(s, "job")+"?source=left", jobFailedReport)
	job := assignObject(t, s, "job", managedJobYAML, agent)
	job.reaches(`{}`, agent)
	job.reportAs(agent, "other", `{"status": {"active": 1}}`)
	job.shows(t, `status: {active: 1, failed: null}`)

	// The default source has read that Job, and is still at work on it when its namesake comes.
	s.Cluster.Kubectl(t, "delete", job.arg())
	job = assignObject(t, s, "job", managedJobYAML, agent)
	uid := string(job.shows(t, `{}`).GetUID())
	sandbox.Eventually(t, "the namesake reaches the device", func() error {
		return showsAll(agent.Do("GET", "/v1/assignments?source=other", ""), uid)
	})
	if receipt := job.reportAs(agent, "default", jobFailedReport); !strings.Contains(receipt, `"assigned":false`) {
		t.Errorf("the program was told %s", receipt)
	}
	job.reportAs(agent, "other", fmt.Sprintf(jobCompleteReport, 1))
	job.shows(t, `status: {succeeded: 1, failed: null}`)
	job.completes(t)
}

func TestOnlyASourceThatFetchedIsUpToDate(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	o := assignObject(t, s, "service", edgeServiceYAML, agent)
	o.reportAs(agent, "camera", readyReport)
	o.shows(t, `status: {ready: 1, upToDate: 1}`)

	s.Cluster.Kubectl(t, "patch", o.arg(), "--type=merge", "-p", `{"spec": {"config": {"fps": 60}}}`)
	o.reaches(`{metadata: {generation: 2}}`, agent) // as another source
	o.reportAs(agent, "camera", `{"status": {"phase": "Ready"}, "metrics": {"round": 1}}`)
	o.shows(t, `status: {observedGeneration: 2, metrics: [{sum: 1}], upToDate: 0, conditions: [{status: "False"}]}`)

	agent.Do("GET", "/v1/assignments/"+o.path()+"?source=camera", "")
	agent.Kill()
	agent.Restart()
	o.reportAs(agent, "camera", readyReport)
	o.shows(t, `status: {upToDate: 1, conditions: [{status: "True"}]}`)
}

// startRebootable starts an agent on a /proc that holds only a boot id.
func startRebootable(t *testing.T, s *stack.Stack, args ...string) (agent *stack.Agent, reboot func()) {
	proc, boots := t.TempDir(), 0
	boot := func() {
		boots++
		dir := filepath.Join(proc, "sys/kernel/random")
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, "boot_id"), fmt.Append(nil, "boot-", boots), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	boot()
	agent = s.StartAgentWith([]string{"HOST_PROC=" + proc}, named(s, "a"), args...)
	return agent, func() {
		t.Helper()
		if err := agent.Stop(); err != nil {
			t.Fatal(err)
		}
		boot()
		agent.Restart()
	}
}

func TestAClaimOfHealthEndsAtAReboot(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent, reboot := startRebootable(t, s)
	o, fence := assignObject(t, s, "service", edgeServiceYAML, agent), assignObject(t, s, "fence", edgeServiceYAML, agent)
	o.report(agent, `{"status": {"phase": "Ready"}, "counters": {"frames": 7}}`)
	o.shows(t, `status: {ready: 1, metrics: [{sum: 7}]}`)

	reboot()
	fence.report(agent, readyReport)
	fence.shows(t, `status: {ready: 1}`)
	o.reportAs(agent, "meter", `{"metrics": {"live": 1}}`)
	o.shows(t, `status: {ready: 0, metrics: [{name: frames, sum: 7}, {name: live}]}`)
	o.report(agent, readyReport)
	o.shows(t, `status: {ready: 1, conditions: [{status: "True"}]}`)
}

func TestTheAgentRefusesWhatTheBridgeWouldLeaveOut(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	agent := s.StartAgent("a")
	var values []string
	for i := range 281 {
		values = append(values, fmt.Sprintf(`"v%d": 1`, i))
	}
	many := "{" + strings.Join(values, ",") + "}"
	for _, c := range []struct {
		method, path, body string
		code               int
		want               string
	}{
		{"PUT", "/v1/reports/edgeservice/default/a", `{"metrics": ` + many + `}`, http.StatusBadRequest, "metrics: found 281 entries"},
		{"PUT", "/v1/reports/job/default/a", `{"status": {"succeeded": "all"}}`, http.StatusBadRequest, "status.succeeded"},
		{"PUT", "/v1/reports/service/default/a", `{"status": {"loadBalancer": {"ingress": [{"ip": "here"}]}}}`, http.StatusBadRequest, "ingress"},
		{"POST", "/sedna/workers/w/info", `{"name": "w", "ownerName": "a", "ownerKind": "jointinferenceservice", "ownerInfo": ` + many + `}`, http.StatusBadRequest, "281 entries"},
		{"PUT", "/v1/reports/configmap/default/a", `{}`, http.StatusOK, "has no status"},
		{"PUT", "/v1/reports/camera.example.org/default/a", `{}`, http.StatusOK, "no built-in rule"},
		{"GET", "/v1/assignments/secret/default/a", "", http.StatusNotFound, "no built-in rule"},
	} {
		if code, reply, err := agent.Try(c.method, c.path, c.body); code != c.code || !strings.Contains(reply, c.want) {
			t.Errorf("%s %s: got %d %s %v, want %d and %q", c.method, c.path, code, reply, err, c.code, c.want)
		}
	}
}
