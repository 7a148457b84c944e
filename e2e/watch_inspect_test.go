package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

func TestDescribeWithTheBrokerAlone(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	config, plug := cameraCheck(t)
	plug(false)
	s.StartAgent("a", "--config", config, "--labels", "site=oslo")
	leaveGhost(t, s, "ghost")
	awaitPrinted(t, viewer(s, "describe", "a"), `^State: +NotReady: Camera: `, `Camera is false`, `^Labels: +site=oslo$`,
		`^Buffer: +[1-9]\d* produced = 0 acked \+ [1-9]\d* pending \+ 0 dropped$`)
	awaitPrinted(t, viewer(s, "describe", "ghost"), `^State: +(Unknown|Lost): no message has come for 3s`, `full\\nState: forged`)
	if _, err := viewer(s, "describe", "typo").Output(t); err == nil || !strings.Contains(err.Error(), "nothing is known of typo") {
		t.Errorf("for an unknown device: %v", err)
	}
}

func TestExplainAndDescribeWithKubernetes(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	start := func(name string) *stack.Agent { return s.StartAgent(named(s, name), "--labels", "site=oslo") }
	good, bad, gone, quiet := start("good"), start("bad"), start("gone"), start("quiet")
	name := named(s, "work")
	metadata := fmt.Sprintf(`{name: %s, labels: {outvane.dev/fleet: %s}, annotations: {
  outvane.dev/devices: "%s", outvane.dev/selector: device.outvane.dev/site=oslo}}`, name, s.Fleet, named(s, "never"))
	s.Cluster.Apply(t, fmt.Sprintf(`
{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, metadata: %s}
---
{apiVersion: batch/v1, kind: Job, metadata: %[1]s,
 spec: {managedBy: outvane.dev/bridge, template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: %[1]s,
 spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}
---
{apiVersion: outvane.dev/v1alpha1, kind: EdgeGroup, metadata: {name: %s, labels: {outvane.dev/fleet: %s}}}
---
{apiVersion: v1, kind: Service, metadata: {name: %[2]s}, spec: {type: ExternalName, externalName: example.com}}
---
{apiVersion: v1, kind: Secret, metadata: %[1]s}
`, metadata, name, s.Fleet))

	service, job := "edgeservice.outvane.dev/default/"+name, "job.batch/default/"+name
	for _, agent := range []*stack.Agent{good, bad, gone, quiet} {
		for _, object := range []string{service, job, "deployment.apps/default/" + name} {
			agent.Do(http.MethodGet, "/v1/assignments/"+object+"?wait=50s", "")
		}
	}
	good.Do(http.MethodPut, "/v1/reports/"+service, `{"status":{"phase":"Ready"},"counters":{"frames":1200}}`)
	bad.Do(http.MethodPut, "/v1/reports/"+service, `{"status":{"phase":"Failed","message":"no lens"}}`)
	good.Do(http.MethodPut, "/v1/reports/"+job, `{"status":{"succeeded":1,"conditions":[{"type":"Complete","status":"True"}]}}`)
	bad.Do(http.MethodPut, "/v1/reports/"+job, `{"status":{"failed":1,"conditions":[{"type":"Failed","status":"True","message":"disk full"}]}}`)
	good.Do(http.MethodPut, "/v1/reports/deployment.apps/default/"+name, `{"status":{"updatedReplicas":1,"availableReplicas":1}}`)
	bad.Do(http.MethodPut, "/v1/reports/deployment.apps/default/"+name, `{"status":{"updatedReplicas":1}}`)
	s.AwaitReason(gone.Name, "EdgeReady")
	gone.Kill()

	withCluster := func(args ...string) sandbox.Command {
		return viewer(s, append(args, "--kubeconfig", s.Cluster.Kubeconfig)...)
	}
	awaitPrinted(t, withCluster("explain", "esvc/"+name), `^Object: +`+service+`$`, `^Status: +assigned=5 failed=1 ready=1 `,
		`Ready is False for \w+ \(DevicesFailed\): .*failed: `+bad.Name+` \(no lens\); waiting for: .*`+quiet.Name,
		`^Devices: +1 Failed, 1 NeverSeen, 1 Stale, 1 Waiting, 1 Ready$`, `-bad +Failed +no lens$`, `-gone +Stale +LinkLost for \w+$`,
		`-quiet +Waiting .*no fresh report$`, `-good +Ready .*frames=1200$`, `^Verified: +\w+ ago$`)
	awaitPrinted(t, withCluster("explain", job),
		`DETAIL\n.*-bad +Failed +disk full\n.*-never +NeverSeen .*\n.*-gone +Stale .*\n.*-quiet +Waiting .*no report yet\n.*-good +Complete +1 succeeded\n\z`)
	awaitPrinted(t, withCluster("explain", "deploy/"+name, "-n", "default"), `-bad +Waiting .*0 of 1 available$`, `-good +Ready`)
	awaitPrinted(t, withCluster("explain", "EdgeGroups", name), `^Placement: +all devices$`, `^Devices: +1 Stale, 3 Online$`)
	awaitPrinted(t, withCluster("explain", "svc/"+name), `^Fleet: +none.*add the label outvane.dev/fleet=`)
	awaitPrinted(t, withCluster("explain", "secret/"+name), `^Rule: +none: the kind secret has no built-in rule`)

	// After a faulty edit the devices keep what they had, and are the ones to list.
	s.Cluster.Kubectl(t, "annotate", "--overwrite", "esvc/"+name, "outvane.dev/selector=site in oslo")
	awaitPrinted(t, withCluster("explain", "esvc/"+name), `Stalled is True .*\(InvalidSelector\)`, `ago, InvalidSelector: `, `-good +Online `)

	assigned := `^Assigned: +deployment.apps/.*\n +` + service + `\n +` + job + `$`
	awaitPrinted(t, withCluster("describe", gone.Name), `^State: +Lost: `, `^Kubernetes: +Ready is Unknown for \w+ \(LinkLost\)`, `last heard it \w+ ago`, assigned)
	awaitPrinted(t, withCluster("describe", good.Name, "--broker", ""), `^State: +not shown`, `^Kubernetes: +Ready is True`, assigned)
	awaitPrinted(t, viewer(s, "describe", good.Name, "--kubeconfig", s.Cluster.KubeconfigFor(t, "nobody")), `^State: +Ready$`, `^Kubernetes: +not shown: .*forbidden`)

	for object, want := range map[string]string{"nonsense/x": `no kind "nonsense"`, "job/absent": "job.batch/default/absent: ", "edev/x": "outvane describe x"} {
		if _, err := withCluster("explain", object).Output(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("explain %s: got %v, want %q", object, err, want)
		}
	}
	if _, err := viewer(s, "explain", job).Output(t); err == nil || !strings.Contains(err.Error(), "no cluster is configured") {
		t.Errorf("with no kubeconfig: %v", err)
	}
}
