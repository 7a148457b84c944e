package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// k3sRound returns one round of the manual's loop, with a real control plane in place of k3s.
func k3sRound(t *testing.T, local *cluster.Cluster, agent *stack.Agent, name string) sandbox.Command {
	t.Helper()
	page, err := os.ReadFile("../docs/guides/programs.md")
	recipe := regexp.MustCompile("(?s)\n## A local k3s\n.*?```sh\n(.*?)```").FindSubmatch(page)
	if recipe == nil {
		t.Fatalf("no recipe: %v", err)
	}
	const standIns = `k3s() { "$@"; }; sleep() { [ -z "$slept" ] && slept=1; }` + "\n"
	path := filepath.Dir(sandbox.Tool(t, "kubectl")) + ":" + filepath.Dir(sandbox.Tool(t, "jq")) + ":" + os.Getenv("PATH")
	return sandbox.Command{
		Path: "/bin/sh", Args: []string{"-c", standIns + strings.ReplaceAll(string(recipe[1]), "/web", "/"+name)},
		Env: []string{"SOCKET=" + agent.Socket, "KUBECONFIG=" + local.Kubeconfig, "PATH=" + path},
	}
}

func TestARolloutThroughALocalClusterIsReadyOnlyWhenItIsDone(t *testing.T) {
	s := newStack(t)
	local := cluster.Start(t, cluster.Options{
		NoCRDs: true, ControllerManager: true, ControllerFlags: []string{"--controllers=deployment-controller,replicaset-controller"},
	})
	bridge, agent := s.StartBridge(), s.StartAgent(named(s, "a"))
	web := assignObject(t, s, "web", workloadYAML("Deployment"), agent)
	loop := k3sRound(t, local, agent, web.name)
	wait := func(args ...string) (string, error) {
		return viewer(s, append([]string{"wait", web.arg(), "--kubeconfig", s.Cluster.Kubeconfig}, args...)...).Output(t)
	}
	wantWaiting := func(why string, args ...string) {
		t.Helper()
		if _, err := wait(append(args, "--timeout=0")...); err == nil || !strings.Contains(err.Error(), why) {
			t.Fatalf("wait: got %v, want %q", err, why)
		}
	}
	// loopUntil runs the loop, and after each round does what a kubelet would.
	loopUntil := func(condition string, startPods bool) {
		t.Helper()
		sandbox.Eventually(t, "EdgeReady to be "+condition, func() error {
			if _, err := loop.Output(t); err != nil {
				return err
			}
			for pod := range strings.FieldsSeq(local.Kubectl(t, "get", "pods", "-o", "name", "--field-selector=status.phase=Pending")) {
				if startPods {
					local.Kubectl(t, "patch", pod, "--subresource=status", "-p", `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`)
				}
			}
			return showsAll(s.Cluster.Kubectl(t, "get", web.arg(), "-o", "jsonpath={.status.conditions[0]['status','message']}"), condition)
		})
	}

	loopUntil(`^False .*\(0 of 1 available\)`, false)
	loopUntil("^True ", true)
	if _, err := wait(); err != nil {
		t.Fatal(err)
	}

	// With no bridge, the old answer stays for as long as it takes to look at it.
	if err := bridge.Stop(); err != nil {
		t.Fatal(err)
	}
	wantWaiting("no bridge has checked its status", "--max-age=1ms")
	s.Cluster.Kubectl(t, "set", "image", web.arg(), "c=new")
	s.Cluster.Kubectl(t, "wait", "--timeout=0", "--for=condition=EdgeReady", web.arg())
	wantWaiting("no bridge has checked generation 2")

	// The new spec is applied locally, beside a status that still says that all is well.
	local.ControllerManager.Kill()
	bridge.Restart()
	web.reaches(`metadata: {generation: 2}`, agent)
	if _, err := loop.Output(t); err != nil {
		t.Fatal(err)
	}
	if image := local.Kubectl(t, "get", web.arg(), "-o", "jsonpath={..image}"); image != "new" {
		t.Fatalf("the local image is %q", image)
	}
	// The totals show that this round's report has arrived.
	local.Kubectl(t, "patch", web.arg(), "--subresource=status", "-p", "status: {replicas: 7, updatedReplicas: 7, readyReplicas: 7, availableReplicas: 7}")
	loopUntil(`^False .* replicas=7 .*\(on another generation\)`, false)

	local.ControllerManager.Restart()
	loopUntil(`^False .*\(1 old replicas left\)`, false)
	wantWaiting("DevicesNotReady")
	loopUntil("^True ", true)
	if out, err := wait(); err != nil || !strings.Contains(out, "is done") {
		t.Fatalf("wait: %q, %v", out, err)
	}
}

func TestWaitEndsAtOnceWhereWaitingIsOfNoUse(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	wait := func(object string) error {
		_, err := viewer(s, "wait", object, "--kubeconfig", s.Cluster.Kubeconfig).Output(t)
		return err
	}
	for i, c := range []struct{ manifest, report, want string }{
		{edgeServiceYAML, `{"status":{"phase":"Ready"}}`, "<nil>"},
		{edgeServiceYAML, `{"status":{"phase":"Failed","message":"no lens"}}`, "no lens"},
		{managedJobYAML, fmt.Sprintf(jobCompleteReport, 1), "<nil>"},
		{managedJobYAML, `{"status":{"conditions":[{"type":"Failed","status":"True","message":"disk full"}]}}`, "disk full"},
		{workloadYAML("Deployment"), `{"status":{"conditions":[{"type":"Progressing","reason":"ProgressDeadlineExceeded"}]}}`, "progress deadline exceeded"},
		{workloadYAML("StatefulSet"), `{"status":{"readyReplicas":1,"updatedReplicas":1}}`, "<nil>"},
		{loadBalancerYAML, `{}`, "no condition to wait for"},
	} {
		o := assignObject(t, s, fmt.Sprint("o", i), c.manifest, agent)
		o.reaches(`{}`, agent)
		o.report(agent, "%s", c.report)
		if got := fmt.Sprint(wait(o.arg())); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", o.arg(), got, c.want)
		}
	}
	for object, want := range map[string]string{"edgedevice/" + agent.Name: "<nil>", "esvc/absent": "not found"} {
		if got := fmt.Sprint(wait(object)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", object, got, want)
		}
	}
}
