package rules

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// sharedList is a list keyed by one field, in which other writers have entries
// too. Theirs keep their order, and ours follow, sorted.
type sharedList struct {
	section, field, key string
	maxBytes            int
	// adopts says that another writer's entry becomes ours once we overwrite it, so that we may later remove it.
	adopts bool
}

// upsert writes entries, and notes in out which are ours. It removes the other
// entries that were ours before, unless keep is set.
func (l sharedList) upsert(object *unstructured.Unstructured, entries map[string]any, owned []string, keep bool, out *Outcome) {
	prefix := l.field + "/"
	ours := map[string]bool{}
	for _, key := range owned {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			ours[name] = true
		}
	}
	if len(entries) == 0 && len(ours) == 0 {
		return
	}
	old := get[[]any](object, l.section, l.field)
	wanted := map[string]any{}
	for _, entry := range old {
		if name := stringField(entry, l.key); keep && ours[name] {
			wanted[name] = entry
		}
	}
	maps.Copy(wanted, entries)
	names := slices.Sorted(maps.Keys(wanted))
	space := sizeLimit{bytes: l.maxBytes}
	names = slices.DeleteFunc(names, func(name string) bool {
		if space.admits(wanted[name]) {
			return false
		}
		delete(wanted, name)
		return true
	})
	space.warnIfFull(out, l.section+"."+l.field)

	var list []any
	theirs := map[string]bool{}
	for _, entry := range old {
		name := stringField(entry, l.key)
		replacement, replaced := wanted[name]
		switch {
		case ours[name] || replaced && l.adopts:
		case replaced:
			list, theirs[name] = append(list, replacement), true
		default:
			list = append(list, entry)
		}
	}
	for _, name := range names {
		if !theirs[name] {
			list, out.OwnedEntries = append(list, wanted[name]), append(out.OwnedEntries, prefix+name)
		}
	}
	setList(object, list, l.section, l.field)
}
