package rules

import "slices"

// maxListBytes keeps an object far below the size that etcd refuses.
const maxListBytes = 128 << 10

// sizeLimit counts what goes into one list.
type sizeLimit struct {
	bytes         int
	used, refused int
}

func (r *sizeLimit) admits(entry any) bool {
	size := len(encode(entry)) + len(",")
	if r.used+size > r.bytes {
		r.refused++
		return false
	}
	r.used += size
	return true
}

func (r *sizeLimit) warnIfFull(out *Outcome, field string) {
	if r.refused > 0 {
		out.warn("TooManyEntries", "%s holds %d KiB and has no room for %d of its entries: report fewer or smaller ones", field, r.bytes>>10, r.refused)
	}
}

// fit returns the entries that there is room for, and warns of the rest.
func fit[T any](out *Outcome, field string, entries []T, maxBytes int) []T {
	list := sizeLimit{bytes: maxBytes}
	entries = slices.DeleteFunc(entries, func(entry T) bool { return !list.admits(entry) })
	list.warnIfFull(out, field)
	return entries
}
