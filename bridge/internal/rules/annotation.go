package rules

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func annotation(object *unstructured.Unstructured, name string) string {
	return strings.TrimSpace(get[string](object, "metadata", "annotations", name))
}

// switchedOn reads an annotation that is true or false.
func switchedOn(object *unstructured.Unstructured, out *Outcome, name string, byDefault bool) bool {
	value := annotation(object, name)
	on, err := strconv.ParseBool(value)
	if err == nil {
		return on
	}
	if value != "" {
		out.warn("InvalidAnnotation", `Ignored the annotation %s: found %.40q: use "true" or "false"`, name, value)
	}
	return byDefault
}
