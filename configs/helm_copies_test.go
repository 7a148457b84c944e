package configs_test

import (
	"maps"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestTheChartsCRDsAreTheGeneratedOnes(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("crds/*.yaml")
	check(t, err)
	want := manifests{}
	for _, path := range paths {
		maps.Copy(want, parseManifests(t, readText(t, path)))
	}
	for _, crd := range want {
		check(t, unstructured.SetNestedField(crd, "keep", "metadata", "annotations", "helm.sh/resource-policy"))
	}
	if diff := cmp.Diff(want, render(t, "--show-only", "templates/crds.yaml")); diff != "" {
		t.Errorf("run cp configs/crds/*.yaml configs/helm/outvane/definitions/\n%s", diff)
	}
	for key := range render(t, "--set", "crds=skip") {
		if want[key] != nil {
			t.Errorf("crds=skip renders %s", key)
		}
	}
}

func TestThePlainRBACIsTheCharts(t *testing.T) {
	t.Parallel()
	plain := readText(t, "rbac.yaml")
	switchedOn := regexp.MustCompile(`(?m)^#(\S)`).ReplaceAllString(plain, "$1")
	for values, text := range map[string]string{"least.yaml": plain, "rights.yaml": switchedOn} {
		want := render(t, "--show-only", "templates/rbac.yaml", "--values", values)
		for _, object := range want {
			unstructured.RemoveNestedField(object, "metadata", "labels")
		}
		if diff := cmp.Diff(want, parseManifests(t, text)); diff != "" {
			t.Errorf("with %s (-chart +rbac.yaml):\n%s", values, diff)
		}
	}
}
