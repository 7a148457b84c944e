package rules

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// set stores value at path in the form in which it comes back from the API server.
func set(object *unstructured.Unstructured, value any, path ...string) {
	parent := object.Object
	for _, key := range path[:len(path)-1] {
		child, ok := parent[key].(map[string]any)
		if !ok {
			child = map[string]any{}
			parent[key] = child
		}
		parent = child
	}
	parent[path[len(path)-1]] = asStored(value)
}

func asStored(value any) (result any) {
	if err := utiljson.Unmarshal(encode(value), &result); err != nil {
		panic(err) // it is JSON that encode has just made
	}
	return result
}

// encode is for values that cannot fail: plain data with finite numbers.
func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func remove(object *unstructured.Unstructured, path ...string) {
	unstructured.RemoveNestedField(object.Object, path...)
}

// get returns the value at path, or zero if there is none of that type.
func get[T any](object *unstructured.Unstructured, path ...string) T {
	found, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	value, _ := found.(T)
	return value
}

// setCount leaves zero out, as the API server does.
func setCount(object *unstructured.Unstructured, n int64, path ...string) {
	if n == 0 {
		remove(object, path...)
	} else {
		set(object, n, path...)
	}
}

// setList leaves an empty list out, as the API server does.
func setList[T any](object *unstructured.Unstructured, list []T, path ...string) {
	if len(list) == 0 {
		remove(object, path...)
	} else {
		set(object, list, path...)
	}
}

// stringField returns a string field of a list's entry.
func stringField(entry any, field string) string {
	fields, _ := entry.(map[string]any)
	value, _ := fields[field].(string)
	return value
}
