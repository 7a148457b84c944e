package rules

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// maxListBytes keeps an object far below the size that etcd refuses.
const maxListBytes = 128 << 10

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
	var stored any
	if err := utiljson.Unmarshal(encode(value), &stored); err != nil {
		panic(err) // it is JSON that encode has just made
	}
	parent[path[len(path)-1]] = stored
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

// budget is the room in one list.
type budget struct {
	bytes         int
	used, refused int
}

func (b *budget) admits(entry any) bool {
	size := len(encode(entry)) + len(",")
	if b.used+size > b.bytes {
		b.refused++
		return false
	}
	b.used += size
	return true
}

func (b *budget) explain(out *Outcome, field string) {
	if b.refused > 0 {
		out.warn("TooManyEntries", "%s holds %d KiB and has no room for %d of its entries: report fewer or smaller ones", field, b.bytes>>10, b.refused)
	}
}

// fit returns the entries that there is room for, and warns of the rest.
func fit[T any](out *Outcome, field string, entries []T, maxBytes int) []T {
	room := budget{bytes: maxBytes}
	entries = slices.DeleteFunc(entries, func(entry T) bool { return !room.admits(entry) })
	room.explain(out, field)
	return entries
}

func (o *Outcome) warn(reason, format string, args ...any) {
	o.Warnings = append(o.Warnings, Warning{Reason: reason, Message: clip(fmt.Sprintf(format, args...), maxMessageBytes)})
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// text returns a string field of a list's entry.
func text(entry any, field string) string {
	fields, _ := entry.(map[string]any)
	value, _ := fields[field].(string)
	return value
}

// condition is what the conditions of all kinds have in common.
type condition struct {
	kind, reason, message string
	status                bool
	// generation is left out when zero: most kinds have no place for it.
	generation int64
	// updateField names the kind's second time, if the API server would show it as null.
	updateField string
}

func findCondition(object *unstructured.Unstructured, kind string) (conditions []any, index int) {
	conditions = get[[]any](object, "status", "conditions")
	return conditions, slices.IndexFunc(conditions, func(c any) bool { return text(c, "type") == kind })
}

// trueCondition returns the message of the condition, if that is true.
func trueCondition(object *unstructured.Unstructured, kind string) (message string, ok bool) {
	conditions, i := findCondition(object, kind)
	if i < 0 || text(conditions[i], "status") != "True" {
		return "", false
	}
	return text(conditions[i], "message"), true
}

// setCondition writes c where it already stands, or else last. Its times move only with it.
func setCondition(object *unstructured.Unstructured, c condition, now time.Time) {
	conditions, i := findCondition(object, c.kind)
	if i < 0 {
		conditions, i = append(conditions, nil), len(conditions)
	}
	old := conditions[i]
	next := map[string]any{"type": c.kind, "status": "False", "reason": c.reason, "message": clip(c.message, maxMessageBytes)}
	if c.status {
		next["status"] = "True"
	}
	if c.generation != 0 {
		next["observedGeneration"] = c.generation
	}
	stamp := func(field string, follows ...string) {
		next[field] = text(old, field)
		if next[field] == "" || slices.ContainsFunc(follows, func(f string) bool { return next[f] != text(old, f) }) {
			next[field] = timestamp(now)
		}
	}
	stamp("lastTransitionTime", "status")
	if c.updateField != "" {
		stamp(c.updateField, "status", "reason", "message")
	}
	conditions[i] = next
	set(object, conditions, "status", "conditions")
}

func removeCondition(object *unstructured.Unstructured, kind string) {
	if conditions, i := findCondition(object, kind); i >= 0 {
		setList(object, slices.Delete(conditions, i, i+1), "status", "conditions")
	}
}
