package configs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestTheChartGivesConfigMapsOnlyWhereTheBridgeAssigns(t *testing.T) {
	t.Parallel()
	for namespaces, want := range map[string]string{"{shop}": "[Role shop RoleBinding shop]", "{shop,*}": "[ClusterRole <nil> ClusterRoleBinding <nil>]"} {
		var got []string
		for key, object := range render(t, "--show-only", "templates/rbac.yaml", "--set", "kinds.configmaps=true,namespaces="+namespaces) {
			if metadata, _ := object["metadata"].(map[string]any); strings.Contains(key, "outvane-configmaps-") {
				got = append(got, fmt.Sprint(object["kind"], " ", metadata["namespace"]))
			}
		}
		if slices.Sort(got); fmt.Sprint(got) != want {
			t.Errorf("namespaces=%s: got %s, want %s", namespaces, got, want)
		}
	}
}
