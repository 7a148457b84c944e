package e2e

import (
	"strings"
	"testing"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

func TestAJobKeepsItsDevicesUntilTheOperatorLetsOneGo(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agents := startThreeAgents(s)
	a, b, c := agents[0], agents[1], agents[2]
	late := s.StartAgent(named(s, "late"))
	for _, agent := range append(agents, late) {
		s.AwaitReason(agent.Name, "EdgeReady")
	}
	s.Cluster.Kubectl(t, "label", "edgedevices", a.Name, b.Name, c.Name, "wave=1")
	job := assignObject(t, s, "job", selectingYAML(managedJobYAML, "wave"))
	job.reaches(`{}`, agents...)
	job.report(a, jobCompleteReport, 1)
	job.report(b, `{"status": {"active": 1}}`)
	job.shows(t, `status: {succeeded: 1, active: 1}`)

	// Neither a label nor a lost EdgeDevice lets a device go, whether or not a bridge is watching.
	s.Cluster.Kubectl(t, "label", "edgedevice", b.Name, "wave-")
	stillHolds(t, s, b, map[string]string{job.path(): `{kind: Job}`})
	awaitWarning(t, s, job.name, "DevicesFixed", "these stay: "+b.Name)
	mustStop(t, bridge.Process)
	mustStop(t, c.Process)
	s.Cluster.Kubectl(t, "delete", "edgedevice", c.Name)
	s.Cluster.Kubectl(t, "label", "edgedevice", late.Name, "wave=1")
	bridge.Restart()
	job.report(b, `{"status": {"active": 2}}`)
	job.shows(t, `status: {active: 2, completionTime: null}`)
	job.showsCondition(t, `{type: EdgeWaiting, status: "True"}`, "1 of 3 devices have completed")
	awaitWarning(t, s, job.name, "DevicesFixed", "these are not added: "+late.Name)
	job.leaves(late)

	s.Cluster.Kubectl(t, "annotate", job.arg(), v1alpha1.SkipAnnotation+"="+b.Name)
	job.leaves(b)
	job.showsCondition(t, `{type: EdgeWaiting}`, "1 of 2 devices have completed; waiting for: "+c.Name)
	said, err := sandbox.Command{Path: sandbox.Build(t, "outvane"), Args: []string{
		"retire", c.Name, "--revoke=false", "--broker", s.Broker.URL, "--fleet", s.Fleet, "--kubeconfig", s.Cluster.Kubeconfig,
	}}.Output(t)
	if err != nil || !strings.Contains(said, job.name+" goes on without "+c.Name) {
		t.Fatalf("retire said %q, %v", said, err)
	}
	job.showsCondition(t, `{type: Complete, status: "True"}`, "skipped: "+b.Name+", "+c.Name)
	job.showsCondition(t, `{type: DevicesSkipped, status: "True"}`, b.Name+", "+c.Name)
}

func TestAJobWaitsForItsSourcesAndShowsALateFailure(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	named := assignObject(t, s, "named", `{metadata: {annotations: {outvane.dev/sources: "fetch, flash"}}, `+managedJobYAML[1:], agent)
	unnamed := assignObject(t, s, "unnamed", managedJobYAML, agent)
	named.reaches(`{}`, agent)
	unnamed.reaches(`{}`, agent)
	end := func(agent *stack.Agent, job assignedObject, source, how string) {
		agent.Do("PUT", "/v1/reports/"+job.path()+"?source="+source, `{"status": {"conditions": [{"type": "`+how+`", "status": "True", "message": "bad image"}]}}`)
	}
	end(agent, named, "fetch", "Complete")
	named.showsCondition(t, `{type: EdgeWaiting, status: "True"}`, agent.Name+" (source flash)")
	end(agent, named, "flash", "Failed")
	named.shows(t, `status: {conditions: [{type: FailureTarget}, {type: Failed}]}`)

	end(agent, unnamed, "fetch", "Complete")
	unnamed.showsCondition(t, `{type: Complete, status: "True"}`, "")
	unnamed.leaves(agent)
	end(agent, unnamed, "flash", "Failed")
	unnamed.showsCondition(t, `{type: FailedAfterComplete, status: "True"}`, agent.Name+" says: bad image")
	awaitWarning(t, s, unnamed.name, "FailedAfterComplete", v1alpha1.SourcesAnnotation)
}

func TestAJobWhoseManagerWasDroppedNamesTheVersion(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	job := assignObject(t, s, "job", strings.Replace(managedJobYAML, "managedBy: outvane.dev/bridge,", "", 1), agent)
	job.reaches(`{}`, agent)
	job.report(agent, jobCompleteReport, 1)
	awaitWarning(t, s, job.name, "NotManaged", "Kubernetes 1.32 or later")
}
