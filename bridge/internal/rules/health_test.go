package rules

import (
	"fmt"
	"testing"

	lua "github.com/yuin/gopher-lua"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/outvane/outvane/api/v1alpha1"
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
	if err := vm.DoString(text(checks, "resource.customizations.health.outvane.dev_"+object.GetKind())); err != nil {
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

	for kind, resource := range map[string]string{"EdgeDevice": "edgedevices", "EdgeGroup": "edgegroups"} {
		client := sharedCluster().Dynamic.Resource(v1alpha1.GroupVersion.WithResource(resource))
		object := newObject(`{apiVersion: outvane.dev/v1alpha1, kind: ` + kind + `, metadata: {generateName: x-}}`)
		object = must(client.Create(t.Context(), object, metav1.CreateOptions{}))
		want("with no status", object, progressing)
		set(object, fields(`{observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`), "status")
		want("when ready", object, well)
	}
}
