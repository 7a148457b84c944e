package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/topics"
)

func (o assignedObject) count(agent *stack.Agent, values ...int) {
	o.T.Helper()
	for _, n := range values {
		o.report(agent, `{"counters": {"frames": %d}}`, n)
	}
}

func (o assignedObject) totals(t *testing.T, want int) {
	t.Helper()
	o.shows(t, fmt.Sprintf(`status: {metrics: [{name: frames, sum: %d}]}`, want))
}

func wipe(t *testing.T, agent *stack.Agent) {
	t.Helper()
	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(filepath.Join(agent.DataDir, "buffer.db")); err != nil {
		t.Fatal(err)
	}
	agent.Restart()
}

func TestAFallIsAResetOnlineOrNot(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	o := assignObject(t, s, "service", edgeServiceYAML, agent)
	o.count(agent, 1000, 3, 10)
	o.totals(t, 1010)

	agent.Link.Cut()
	o.count(agent, 2, 500)
	o.report(agent, `{"status": {"phase": "Pending"}}`) // a new status takes the numbers to the disk
	agent.Kill()
	agent.Restart()
	o.count(agent, 1, 600)
	o.report(agent, readyReport)
	agent.Link.Restore()
	o.shows(t, `status: {ready: 1, metrics: [{sum: 2110}]}`)
}

func TestAWipeLowersNoTotalAndAWithdrawalDoes(t *testing.T) {
	s := newStack(t)
	history := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{})
	bridge := s.StartBridge("--leader-elect=false", "--remote-write", history.WriteURL)
	agent := s.StartAgent(named(s, "a"))
	o := assignObject(t, s, "service", edgeServiceYAML, agent)
	job := assignObject(t, s, "job", managedJobYAML, agent, &stack.Agent{Name: named(s, "b")})
	job.reaches(`{}`, agent)
	job.report(agent, jobCompleteReport, 1)
	job.shows(t, `status: {succeeded: 1}`)
	o.count(agent, 1000)
	o.totals(t, 1000)

	wipe(t, agent)
	o.reportAs(agent, "other", readyReport)
	o.shows(t, `status: {ready: 1, metrics: [{sum: 1000}]}`)
	o.count(agent, 1005) // the program has run on
	o.totals(t, 1005)
	bridge.Kill()
	wipe(t, agent)
	o.count(agent, 3, 2000) // and now it has not
	bridge.Restart()
	o.totals(t, 3005)
	sandbox.Eventually(t, "history has the total, and no fall", func() error {
		const series = `outvane_device_report_counter_total`
		if found, err := history.Query(series + ` == 3005 and resets(` + series + `[1h]) == 0`); len(found) != 1 {
			return fmt.Errorf("got %v: %w", found, err)
		}
		return nil
	})

	second := s.StartAgent(named(s, "b"))
	job.reaches(`{}`, second)
	job.report(second, jobCompleteReport, 1)
	job.shows(t, `status: {succeeded: 2}`)
	job.completes(t)

	// Nobody hears these withdrawals when they are made.
	unheard := func(do func()) {
		bridge.Kill()
		agent.Link.Cut()
		agent.Do("DELETE", "/v1/reports/"+o.path(), "")
		do()
		agent.Kill()
		agent.Restart()
		agent.Link.Restore()
		bridge.Restart()
	}
	unheard(func() { o.count(agent, 2001) })
	o.totals(t, 2001)
	unheard(func() {})
	o.shows(t, `status: {metrics: null}`)
}

// The test plays an agent of the first release, which sends a program's counters as they come.
func TestTheBridgeSeesTheResetsOfAnOldAgent(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge("--leader-elect=false")
	name, tap := named(s, "old"), s.Tap("unused")
	o := assignObject(t, s, "service", edgeServiceYAML, &stack.Agent{Name: name})
	key := fmt.Sprintf(`"object":%q,"source":"default"`, o.path())
	uid := o.shows(t, `status: {assigned: 1}`).GetUID()
	count := func(values ...int) {
		for _, n := range values {
			tap.Publish(s.Topic(name, topics.KindReport), fmt.Appendf(nil, `{%s,"uid":%q,"counters":{"frames":%d},"observedGeneration":1}`, key, uid, n))
		}
	}
	saved := func(want string) {
		t.Helper()
		sandbox.Eventually(t, "a checkpoint of "+want, func() error {
			got := s.Cluster.Kubectl(t, "get", "edgereports", "-l", "outvane.dev/fleet="+s.Fleet, "-o", "jsonpath={.items[*].spec.sources[*].counters.frames}")
			if strings.TrimSpace(got) != want {
				return fmt.Errorf("got %q", got)
			}
			return nil
		})
	}
	count(1000, 3, 10)
	saved("1010")
	bridge.Kill()
	bridge.Restart()
	sandbox.Eventually(t, "the bridge hears the broker", func() error {
		if up, err := bridge.Metric("outvane_bridge_broker_connected"); up != 1 {
			return fmt.Errorf("it does not: %w", err)
		}
		return nil
	})
	count(12, 1, 50)
	saved("1062")
	tap.Publish(s.Topic(name, topics.KindReport), []byte(`{`+key+`,"withdrawn":true}`))
	count(51)
	saved("51")
}

func TestReplacedSednaWorkersKeepTheirCountsAndNothingElse(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent, reboot := startRebootable(t, s, "--max-reports", "2")
	installCRDFolder(t, s.Cluster, "../testdata/crds")
	o := assignObject(t, s, "joint", `{apiVersion: sedna.io/v1alpha1, kind: JointInferenceService, spec: `+strings.ReplaceAll(jointInferenceSpec, "$NODE", agent.Name)+`}`)
	o.reaches(`{}`, agent)
	post := func(worker string, count, queue int) {
		t.Helper()
		agent.Do("POST", "/sedna/workers/"+worker+"/info", fmt.Sprintf(`{"name": %q, "ownerName": "sedna", "ownerKind": "jointinferenceservice",
			"ownerInfo": {"inferenceNumber": %d, "queue": %d}}`, worker, count, queue))
	}
	const metrics = `metrics: [{key: inferenceNumber, value: "%d"}, {key: queue, value: "%d"}]`
	post("w0", 1000, 90)
	o.shows(t, fmt.Sprintf(`status: {`+metrics+`}`, 1000, 90))
	for i := 1; i <= 3; i++ {
		reboot() // as ten minutes of silence would
		agent.AwaitDrained()
		post(fmt.Sprint("w", i), 100, i)
		o.shows(t, fmt.Sprintf(`status: {`+metrics+`}`, 1000+100*i, i))
	}
	post("w3", 11, 3) // a restart, under the same name
	o.shows(t, fmt.Sprintf(`status: {`+metrics+`}`, 1311, 3))
}
