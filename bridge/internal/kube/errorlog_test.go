package kube

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestWhatIsMissingDecidesTheCure(t *testing.T) {
	for resource, want := range map[string]string{"namespaces": "--lease-namespace", "edgedevices": "configs/crds"} {
		if err := explain(apierrors.NewNotFound(schema.GroupResource{Resource: resource}, "a")); !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", resource, err, want)
		}
	}
}
