package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/topics"
)

func selectingYAML(manifest, selector string) string {
	return fmt.Sprintf("{metadata: {annotations: {outvane.dev/selector: %q}}, %s", selector, manifest[1:])
}

func mustStop(t *testing.T, process *sandbox.Process) {
	t.Helper()
	if err := process.Stop(); err != nil {
		t.Fatal(err)
	}
}

// edit applies a merge patch, given as YAML.
func (o assignedObject) edit(t *testing.T, patch string) {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	if err == nil {
		_, err = o.client.Patch(t.Context(), o.name, types.MergePatchType, body, metav1.PatchOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
}

// showsCondition waits for a condition that has what the YAML of want has, and a message with this fragment.
func (o assignedObject) showsCondition(t *testing.T, want, fragment string) {
	t.Helper()
	sandbox.Eventually(t, o.name+" has the condition "+want+" with "+fragment, func() error {
		status, _ := o.shows(t, `{}`).Object["status"].(map[string]any)
		conditions, _ := status["conditions"].([]any)
		for _, c := range conditions {
			if text, _ := json.Marshal(c); jsonHas(text, want) == nil && strings.Contains(string(text), fragment) {
				return nil
			}
		}
		return fmt.Errorf("it has %v", conditions)
	})
}

func awaitWarning(t *testing.T, s *stack.Stack, name, reason, fragment string) {
	t.Helper()
	sandbox.Eventually(t, "the Event "+reason+" on "+name, func() error {
		events, err := s.Cluster.Dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "events"}).
			List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name + ",reason=" + reason})
		if err == nil && !strings.Contains(fmt.Sprint(events.Items), fragment) {
			err = fmt.Errorf("there are %v", events.Items)
		}
		return err
	})
}

// stillHolds shows that the bridge has acted: it first gets a new object to the device, and takes it away.
func stillHolds(t *testing.T, s *stack.Stack, agent *stack.Agent, want map[string]string) {
	t.Helper()
	probe := assignObject(t, s, "probe", edgeServiceYAML, agent)
	probe.reaches(`{}`, agent)
	if err := probe.client.Delete(t.Context(), probe.name, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	probe.leaves(agent)
	for path, manifest := range want {
		code, body, err := agent.Try("GET", "/v1/assignments/"+path, "")
		if manifest == "" && code != http.StatusNotFound || manifest != "" && (code != http.StatusOK || jsonHas([]byte(body), manifest) != nil) {
			t.Errorf("%s on %s: got %d %.300s %v, want %q", path, agent.Name, code, body, err, manifest)
		}
	}
}

const firstConfig = `{spec: {config: {fps: 30}}}`

func TestAMistakeInAnObjectTakesNothingFromItsDevices(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agent, other := s.StartAgent(named(s, "a"), "--labels", "site=lyon"), s.StartAgent(named(s, "b"))
	annotate := func(annotations string) string {
		return `{spec: {config: {fps: 60}}, metadata: {annotations: {` + annotations + `}}}`
	}
	mistakes := map[string]string{
		"InvalidSelector":   annotate(`outvane.dev/selector: "site in lyon"`),
		"NoMatch":           annotate(`outvane.dev/selector: device.outvane.dev/site=lyno`),
		"InvalidDeviceName": annotate(`outvane.dev/selector: null, outvane.dev/devices: ` + strings.ToUpper(agent.Name)),
		"AmbiguousSelector": annotate(`outvane.dev/selector: "", outvane.dev/devices: ` + agent.Name),
		"UnknownAnnotation": annotate(`outvane.dev/selector: null, outvane.dev/selecter: device.outvane.dev/site=lyon`),
		"TooLarge":          `{spec: {config: {fps: 60, blob: ` + strings.Repeat("x", 300<<10) + `}}}`,
	}
	objects, kept, absent := map[string]assignedObject{}, map[string]string{}, map[string]string{}
	for reason := range mistakes {
		o := assignObject(t, s, strings.ToLower(reason), selectingYAML(edgeServiceYAML, "device.outvane.dev/site=lyon"))
		objects[reason], kept[o.path()], absent[o.path()] = o, firstConfig, ""
	}
	for reason, o := range objects {
		o.reaches(firstConfig, agent)
		o.report(agent, `{"status": {"phase": "Ready"}}`)
		o.showsCondition(t, `{type: Ready, status: "True"}`, "")
		o.edit(t, mistakes[reason])
	}
	stillHolds(t, s, agent, kept)
	for reason, o := range objects {
		awaitWarning(t, s, o.name, reason, "")
		o.showsCondition(t, `{type: Ready, status: "False", reason: `+reason+`}`, "")
	}
	mustStop(t, bridge.Process)
	bridge.Restart()
	stillHolds(t, s, agent, kept)
	stillHolds(t, s, other, absent)

	// Once mended, the object goes where it says, and leaves the rest.
	for _, o := range objects {
		o.edit(t, `{spec: {config: {blob: null}}, metadata: {annotations: {outvane.dev/selector: null, outvane.dev/devices: `+other.Name+`}}}`)
	}
	for _, o := range objects {
		o.reaches(`{spec: {config: {fps: 60}}}`, other)
		o.leaves(agent)
	}
}

func TestAKindThatTheBridgeMayNotListStaysOnDevices(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	job := assignObject(t, s, "job", managedJobYAML, agent)
	job.reaches(`{}`, agent)
	mustStop(t, bridge.Process)

	user := named(s, "no-jobs")
	s.Cluster.Apply(t, strings.ReplaceAll(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME}, rules: [
  {apiGroups: [outvane.dev], resources: ["*"], verbs: ["*"]}, {apiGroups: [""], resources: [events], verbs: [create]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAME},
  roleRef: {kind: ClusterRole, name: NAME}, subjects: [{kind: User, name: NAME}]}`, "NAME", user))
	s.StartBridge("--kubeconfig", s.Cluster.KubeconfigFor(t, user), "--leader-elect=false")
	stillHolds(t, s, agent, map[string]string{job.path(): `{kind: Job}`})
	awaitWarning(t, s, job.name, "KindForbidden", "role")
}

func TestAnEmptyOrRestoredClusterTakesNothingFromDevicesUntilTheOperatorSaysSo(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	lost, copied := assignObject(t, s, "lost", edgeServiceYAML, agent), assignObject(t, s, "copied", edgeServiceYAML, agent)
	lost.reaches(firstConfig, agent)
	copied.reaches(firstConfig, agent)
	var backup string
	sandbox.Eventually(t, "the record is whole", func() error {
		backup = s.Cluster.Kubectl(t, "get", "edgereports", "-o", "yaml", "-l", v1alpha1.AssignmentLabel+"="+string(copied.shows(t, `{}`).GetUID()))
		if !strings.Contains(backup, "recordUID") {
			return fmt.Errorf("it is %s", backup)
		}
		return nil
	})
	mustStop(t, bridge.Process)

	// A backup tool has brought one object's record, and not yet the object.
	joinCluster(s, cluster.Start(t, cluster.Options{}))
	s.Cluster.Kubectl(t, "create", "-f", sandbox.WriteFile(t, "backup.yaml", backup))
	s.StartBridge()
	awaitWarning(t, s, agent.Name, "UnknownAssignments", copied.path()+", "+lost.path())
	stillHolds(t, s, agent, map[string]string{lost.path(): firstConfig, copied.path(): firstConfig})

	s.Cluster.Kubectl(t, "annotate", "edgedevice", agent.Name, v1alpha1.UnassignAnnotation+"="+lost.path())
	lost.leaves(agent)
	assignObject(t, s, "copied", `{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, spec: {config: {fps: 60}}}`, agent).reaches(`{spec: {config: {fps: 60}}}`, agent)

	// The running bridge sees an object vanish that nobody deleted.
	snapshot := s.Cluster.Backup(t)
	newer := assignObject(t, s, "newer", edgeServiceYAML, agent)
	newer.reaches(firstConfig, agent)
	s.Cluster.Restore(t, snapshot)
	awaitWarning(t, s, agent.Name, "UnknownAssignments", newer.path())
	stillHolds(t, s, agent, map[string]string{newer.path(): firstConfig})
}

func TestOnlyListedNamespacesReachDevices(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge("--namespaces", "*")
	agent := s.StartAgent(named(s, "a"))
	tenant := named(s, "tenant")
	s.Cluster.Kubectl(t, "create", "namespace", tenant)
	create := func(name string) (assignedObject, string) {
		s.Cluster.Kubectl(t, "create", "-n", tenant, "-f", sandbox.WriteFile(t, "service.yaml", fmt.Sprintf(
			`{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, spec: {config: {fps: 30}},
			  metadata: {name: %s, labels: {outvane.dev/fleet: %s}, annotations: {outvane.dev/selector: ""}}}`, named(s, name), s.Fleet)))
		client := s.Cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource("edgeservices")).Namespace(tenant)
		return assignedObject{Stack: s, client: client, name: named(s, name)}, "edgeservice/" + tenant + "/" + named(s, name)
	}
	earlier, earlierPath := create("earlier")
	agent.Do("GET", "/v1/assignments/"+earlierPath+"?wait=100s", "")
	mustStop(t, bridge.Process)
	// The first release kept no record of who has an object.
	s.Cluster.Kubectl(t, "delete", "edgereports", "-l", v1alpha1.AssignmentLabel+","+v1alpha1.FleetLabel+"="+s.Fleet)

	s.StartBridge()
	later, laterPath := create("later")
	earlier.edit(t, `{spec: {config: {fps: 60}}}`)
	for _, o := range []assignedObject{earlier, later} {
		awaitWarning(t, s, o.name, "NamespaceNotAllowed", "--namespaces")
		o.showsCondition(t, `{type: Ready, status: "False", reason: NamespaceNotAllowed}`, "")
	}
	stillHolds(t, s, agent, map[string]string{earlierPath: firstConfig, laterPath: ""})
	if status := fmt.Sprint(later.shows(t, `status: {assigned: 0}`).Object["status"]); strings.Contains(status, agent.Name) {
		t.Errorf("the status gives a device away: %s", status)
	}

	tap := s.Tap(topics.ToDevice(s.Fleet, agent.Name))
	s.Cluster.Kubectl(t, "delete", "-n", tenant, "edgeservices", later.name, earlier.name)
	sandbox.Eventually(t, "the deletion reaches the device", func() error {
		if code, body, _ := agent.Try("GET", "/v1/assignments/"+earlierPath, ""); code != http.StatusNotFound {
			return fmt.Errorf("%d %s", code, body)
		}
		return nil
	})
	if sent := fmt.Sprintf("%s", tap.Payloads(agent.Name, topics.KindAssignment)); strings.Contains(sent, later.name) {
		t.Errorf("the device was sent %s", sent)
	}
	sandbox.Eventually(t, "the records to go", func() error {
		if left := s.Cluster.Kubectl(t, "get", "edgereports", "-A", "-o", "name", "-l", v1alpha1.FleetLabel+"="+s.Fleet); left != "" {
			return fmt.Errorf("there are %s", left)
		}
		return nil
	})
}

func TestADeviceIsAssignedOnlySoMuch(t *testing.T) {
	s := newStack(t)
	s.StartBridge("--max-assignments", "2", "--max-assigned-bytes", "8KiB")
	agent := s.StartAgent(named(s, "a"))
	first := assignObject(t, s, "first", edgeServiceYAML, agent)
	first.reaches(firstConfig, agent)
	first.edit(t, `{spec: {config: {fps: 60, blob: `+strings.Repeat("x", 9<<10)+`}}}`)
	awaitWarning(t, s, first.name, "TooManyAssignments", "--max-assigned-bytes")
	second := assignObject(t, s, "second", edgeServiceYAML, agent)
	second.reaches(firstConfig, agent)
	third := assignObject(t, s, "third", edgeServiceYAML, agent)
	third.showsCondition(t, `{type: Ready, status: "False", reason: TooManyAssignments}`, agent.Name)
	first.reaches(firstConfig, agent)
	third.leaves(agent)

	s.Cluster.Kubectl(t, "delete", second.arg())
	third.reaches(firstConfig, agent)
}

func TestABridgeThatRestartsAmongOfflineDevicesKeepsTheStatus(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	agent := s.StartAgent(named(s, "a"))
	o := assignObject(t, s, "web", `{apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: c}]}}}}`, agent)
	o.reaches(`{}`, agent)
	o.report(agent, `{"status": {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}`)
	o.showsCondition(t, `{type: EdgeReady, status: "True"}`, "")
	s.AwaitReason(agent.Name, "EdgeReady")

	mustStop(t, bridge.Process)
	agent.Kill()
	bridge.Restart()
	o.showsCondition(t, `{type: EdgeReady}`, "stale")
	sandbox.Eventually(t, "the EdgeReport names the stale device", func() error {
		const stale = `{.items[?(@.spec.lastVerifiedTime)].spec.devicesAtFault[?(@.reason=="Stale")].name}`
		if got := s.Cluster.Kubectl(t, "get", "edgereports", "-l", v1alpha1.FleetLabel+"="+s.Fleet, "-o", "jsonpath="+stale); got != agent.Name {
			return fmt.Errorf("it names %q", got)
		}
		return nil
	})
}
