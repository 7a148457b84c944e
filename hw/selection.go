package hw

import (
	"slices"
	"time"
)

// A selection is the part of the [Options] that [Reader.Select] can change. A collector that
// overran may still be running at that time, so each collector takes a copy as it starts.
type selection struct {
	mounts, extraMounts, packages []string
	storageMount                  string
}

func (h *host) selected() selection {
	h.mu.Lock()
	defer h.mu.Unlock()
	return selection{h.Mounts, h.ExtraMounts, h.Packages, h.StorageMount}
}

// Select applies the mounts and the packages of o, from the next Read on. Rates are not reset.
func (r *Reader) Select(o Options) {
	old := r.host.selected()
	if slices.Equal(old.mounts, o.Mounts) && slices.Equal(old.extraMounts, o.ExtraMounts) && slices.Equal(old.packages, o.Packages) && old.storageMount == o.StorageMount {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.periodic {
		t.next = time.Time{}
	}
	r.periodicDue = time.Time{}
	h := r.host
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Mounts, h.ExtraMounts, h.Packages, h.StorageMount = o.Mounts, o.ExtraMounts, o.Packages, o.StorageMount
}
