package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/topics"
)

func TestAssignmentsOutlastOutagesAndFollowWhatHappenedInThem(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	changed, deleted := assignObject(t, s, "changed", edgeServiceYAML, agent), assignObject(t, s, "deleted", edgeServiceYAML, agent)
	moved, reborn := assignObject(t, s, "moved", edgeServiceYAML, agent), assignObject(t, s, "reborn", edgeServiceYAML, agent)
	all := []assignedObject{changed, deleted, moved, reborn}
	const original = `{kind: EdgeService, metadata: {generation: 1, managedFields: null, resourceVersion: null}, spec: {config: {fps: 30}}, status: null}`
	for _, o := range all {
		o.reaches(original, agent)
	}
	reborn.report(agent, `{"status": {"phase": "Ready"}, "counters": {"frames": 7}}`)
	reborn.shows(t, `status: {ready: 1, metrics: [{sum: 7}]}`)

	agent.Link.Cut()
	agent.Kill()
	bridge.Kill()
	s.Cluster.Kubectl(t, "patch", changed.arg(), "--type=merge", "-p", `{"spec": {"config": {"fps": 60}}}`)
	s.Cluster.Kubectl(t, "annotate", "--overwrite", moved.arg(), "outvane.dev/devices=another")
	s.Cluster.Kubectl(t, "delete", deleted.arg(), reborn.arg())
	reborn = assignObject(t, s, "reborn", `{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, spec: {config: {life: 2}}}`, agent)
	agent.Restart()
	bridge.Restart()
	for _, o := range all {
		o.reaches(original, agent)
	}

	agent.Link.Restore()
	changed.reaches(`{spec: {config: {fps: 60}}}`, agent)
	reborn.reaches(`{spec: {config: {life: 2}}}`, agent)
	deleted.leaves(agent)
	moved.leaves(agent)
	reborn.shows(t, `status: {assigned: 1, reporting: 0, metrics: null}`)
	agent.Do("PUT", "/v1/reports/"+reborn.path()+"?source=new", `{"counters": {"frames": 1}}`)
	reborn.shows(t, `status: {reporting: 1, ready: 0, metrics: [{sum: 1}]}`)
}

func TestASelectorFollowsLabelsAndWakesAWaitingProgram(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	claims, labelled := s.StartAgent(named(s, "a"), "--labels", "site=lyon"), s.StartAgent(named(s, "b"))
	selecting := func(name, selector string) assignedObject {
		return assignObject(t, s, name, fmt.Sprintf(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, metadata: {annotations: {outvane.dev/selector: %q}}}`, selector))
	}
	lyon, canary := selecting("lyon", "device.outvane.dev/site=lyon"), selecting("canary", "canary")
	lyon.reaches(`{}`, claims)
	lyon.shows(t, `status: {assigned: 1}`)

	woken := make(chan error, 1)
	go func() {
		_, body, _ := labelled.Try("GET", "/v1/assignments/"+canary.path()+"?wait=100s", "")
		woken <- jsonHas([]byte(body), `{metadata: {name: `+canary.name+`}}`)
	}()
	s.AwaitReason(labelled.Name, "EdgeReady")
	s.Cluster.Kubectl(t, "label", "edev", labelled.Name, "canary=yes")
	if err := <-woken; err != nil {
		t.Fatal(err)
	}
	s.Cluster.Kubectl(t, "label", "edev", labelled.Name, "canary-")
	canary.leaves(labelled)
}

func TestAnAPIServerOutageTakesNothingFromDevices(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	joinCluster(s, cluster.Start(t, cluster.Options{}))
	bridge := s.StartBridge("--leader-elect=false")
	agent := s.StartAgent(named(s, "a"))
	service, job := assignObject(t, s, "service", edgeServiceYAML, agent), assignObject(t, s, "job", managedJobYAML, agent)
	service.reaches(`{}`, agent)
	job.reaches(`{}`, agent)
	tap := s.Tap(topics.ToDevice(s.Fleet, agent.Name))

	// The new bridge has nothing to go by but an API server that is down, and then starting.
	s.Cluster.APIServer.Kill()
	bridge.Kill()
	bridge.Restart()
	job.report(agent, `{"status": {"succeeded": 1}}`) // with no end, which would take the Job from the device
	s.Cluster.APIServer.Restart()
	job.shows(t, `status: {succeeded: 1}`)
	s.Cluster.Kubectl(t, "patch", service.arg(), "--type=merge", "-p", `{"spec": {"config": {"fps": 60}}}`)
	service.reaches(`{spec: {config: {fps: 60}}}`, agent)

	for _, payload := range tap.Payloads(agent.Name, topics.KindAssignment) {
		var a topics.Assignment
		if err := json.Unmarshal(payload, &a); err != nil || a.Removed || a.Index != nil && len(a.Index.Keys) != 2 {
			t.Errorf("the device was sent %s", payload)
		}
	}
}
