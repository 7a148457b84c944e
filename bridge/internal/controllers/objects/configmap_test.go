package objects

import (
	"strings"
	"testing"
)

func TestAConfigMapNeedsRightsOnlyInItsNamespaceAndTheIssuersStays(t *testing.T) {
	w := newWorld(t)
	w.createIn("", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $W}, rules: [
		{apiGroups: [outvane.dev], resources: ["*"], verbs: ["*"]}, {apiGroups: [""], resources: [events], verbs: [create]}]}`)
	w.createIn("", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $W},
		roleRef: {kind: ClusterRole, name: $W}, subjects: [{kind: User, name: $W}]}`)
	configMap := func(name string) object {
		return w.create(`{apiVersion: v1, kind: ConfigMap, ` + metadata(name, "$W-a") + `, data: {a.yaml: "x: <1>"}, binaryData: {b: AAH/}}`)
	}
	configMap("outvane-issuer-$W")
	configMap("outvane-issuer-other")
	files := configMap("files")
	w.edgeService("s", "$W-a")
	b := w.start(setup{rules: builtin("EdgeService", "ConfigMap"), config: shared().ConfigFor(t, w.name)})
	a := b.device("$W-a")
	a.holds("s")

	w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: $W}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}]}`)
	w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: $W}, roleRef: {kind: Role, name: $W}, subjects: [{kind: User, name: $W}]}`)
	a.holds("files", "s")
	if got := a.manifest(files); !strings.Contains(got, `"data":{"a.yaml":"x: <1>"},"binaryData":{"b":"AAH/"}`) {
		t.Errorf("the device got %s", got)
	}
	files.patch(`{data: {large: ` + strings.Repeat("x", 300<<10) + `}}`)
	files.warned("TooLarge", "Devices keep the version that they have")
	files.delete()
	a.holds("s")
}
