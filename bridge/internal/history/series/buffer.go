package series

import (
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/protocol/history"
)

// Buffer makes points in memory that it reuses. With the built-in store's large heap,
// garbage-collecting a record's points would cost several times as much as storing them.
type Buffer struct {
	points []Point
	labels []Label

	// These describe the record that is being added.
	fleet, device string
	at            time.Time

	// These are scratch space for one section.
	keys  []string
	names uniqueNames
	flags map[string]bool
}

// Add returns the points of one record, at most one for each series. They last until Reset.
// The same record always gives the same points, so that storing it again is harmless.
func (b *Buffer) Add(fleet string, record history.Record) []Point {
	if b.names == nil {
		b.names, b.flags = uniqueNames{}, map[string]bool{}
	}
	b.fleet, b.device, b.at = fleet, record.Device, record.Stamp().Time
	start := len(b.points)
	for _, s := range table {
		s.points(b, record)
	}
	return slices.Clip(b.points[start:])
}

// Reset lets the buffer write over the points that it has returned.
func (b *Buffer) Reset() { b.points, b.labels = b.points[:0], b.labels[:0] }

func (b *Buffer) labelSet(names, values []string, more ...Label) []Label {
	start := len(b.labels)
	b.labels = append(append(b.labels, Label{"device", b.device}, Label{"fleet", b.fleet}), more...)
	for i, value := range values {
		if value != "" {
			b.labels = append(b.labels, Label{names[i], value})
		}
	}
	set := slices.Clip(b.labels[start:])
	slices.SortFunc(set, func(a, b Label) int { return strings.Compare(a.Name, b.Name) })
	return set
}
