package rules

import (
	"encoding/json"
	"fmt"
	"testing"

	lua "github.com/yuin/gopher-lua"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rollout"
)

// argoChecks installs the health checks as the manual says, and returns Argo CD's settings.
func argoChecks(t *testing.T) map[string]any {
	c := sharedCluster()
	c.Kubectl(t, "create", "configmap", "argocd-cm", "--from-literal=url=kept")
	t.Cleanup(func() { c.Kubectl(t, "delete", "configmap", "argocd-cm") })
	patched := c.Kubectl(t, "patch", "configmap", "argocd-cm", "--patch-file", "../../../configs/argocd/health.yaml", "-o", "yaml")
	return get[map[string]any](newObject(patched), "data")
}

// argoHealth runs a check as Argo CD does by default: with the object in obj, and no string library.
func argoHealth(t *testing.T, checks map[string]any, object *unstructured.Unstructured) string {
	t.Helper()
	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	vm.SetGlobal("obj", toLua(vm, object.Object))
	if err := vm.DoString(stringField(checks, "resource.customizations.health.outvane.dev_"+object.GetKind())); err != nil {
		t.Fatal(err)
	}
	return vm.GetField(vm.Get(-1), "status").String()
}

func toLua(vm *lua.LState, value any) lua.LValue {
	table := vm.NewTable()
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			table.RawSetString(key, toLua(vm, item))
		}
	case []any:
		for _, item := range v {
			table.Append(toLua(vm, item))
		}
	case int64:
		return lua.LNumber(v)
	default:
		return lua.LString(fmt.Sprint(v))
	}
	return table
}

func TestFluxAndArgoCDJudgeOurKindsAlike(t *testing.T) {
	const progressing, well, failing = "InProgress Progressing", "Current Healthy", "Failed Degraded"
	const ready, failed = `a {"status":{"phase":"Ready"}}`, `a {"status":{"phase":"Failed"}}`
	checks := argoChecks(t)
	want := func(when string, object *unstructured.Unstructured, verdicts string) {
		t.Helper()
		if got := fmt.Sprint(must(kstatus.Compute(object)).Status, " ", argoHealth(t, checks, object)); got != verdicts {
			t.Errorf("%s %s: got %s, want %s", object.GetKind(), when, got, verdicts)
		}
	}

	l := create(t, subjectNamed("edgeservice"))
	want("with no status", l.stored, progressing)
	held, cutOff := input(ready), input(failed)
	held.NotSent, cutOff.CutOff = &Warning{"TooLarge", "It is too large"}, true
	for i, step := range []struct {
		in       Input
		verdicts string
	}{
		{input(), progressing}, {input("a"), progressing}, {input(ready), well}, {input(ready, "b"), progressing},
		{held, failing}, {input(ready), well}, {input(failed), failing}, {cutOff, progressing}, {input(failed), failing},
	} {
		l.apply(step.in)
		want(fmt.Sprint("at step ", i), l.stored, step.verdicts)
	}
	l.write(func(object *unstructured.Unstructured) { set(object, "v2", "spec", "config", "model") })
	want("just after an edit", l.stored, progressing)
	l.apply(input(failed))
	want("with a failure from before the edit", l.stored, progressing)
	l.clear()
	want("once cleared", l.stored, progressing)

	for _, name := range []string{"edgeservice", "edgeconfig"} {
		l := create(t, subjectNamed(name))
		for _, step := range []struct{ status, verdicts string }{
			{`{phase: Progressing, devices: 2, failed: 1, maxFailures: 1, waiting: 1}`, progressing},
			{`{phase: Paused, devices: 1, waiting: 1}`, "InProgress Suspended"},
			{`{phase: Halted, devices: 1, failed: 1}`, failing},
			{`{phase: Complete, devices: 4, updated: 1, offline: 1, unsupported: 1, failed: 1, maxFailures: 1}`, well},
			{`{phase: Complete, devices: 2, updated: 1, failed: 1}`, failing},
			{`{phase: Complete, devices: 2, updated: 1, failed: 1, excused: 1}`, well},
			{`{phase: Complete, devices: 2, updated: 1, updating: 1}`, progressing},
			{`{phase: Complete, devices: 1, offline: 1}`, progressing},
			{`{phase: Complete}`, progressing},
			{`{phase: Complete, devices: 1, updated: 1, revision: 1, specRevision: 2}`, failing},
		} {
			in := input()
			in.Rollout = &rollout.Summary{Status: v1alpha1.RolloutStatus{StartTime: metav1.NewTime(noon)}}
			if err := json.Unmarshal(encode(fields(step.status)), &in.Rollout.Status); err != nil {
				t.Fatal(err)
			}
			l.apply(in)
			want("with the rollout "+step.status, l.stored, step.verdicts)
		}
	}

	for kind, resource := range map[string]string{"EdgeDevice": "edgedevices", "EdgeGroup": "edgegroups"} {
		client := sharedCluster().Dynamic.Resource(v1alpha1.GroupVersion.WithResource(resource))
		object := newObject(`{apiVersion: outvane.dev/v1alpha1, kind: ` + kind + `, metadata: {generateName: x-}}`)
		object = must(client.Create(t.Context(), object, metav1.CreateOptions{}))
		want("with no status", object, progressing)
		set(object, fields(`{observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`), "status")
		want("when ready", object, well)
	}
}
