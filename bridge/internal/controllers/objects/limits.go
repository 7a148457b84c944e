package objects

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/input"
)

// allNamespaces is the value of --namespaces that admits every one.
const allNamespaces = "*"

// Limits bound what the cluster's users can send to devices.
type Limits struct {
	// Namespaces are those whose objects may be assigned. None means default and the bridge's own.
	Namespaces []string
	// Assignments and Bytes are for each device.
	Assignments int
	Bytes       int64
}

// DefaultLimits returns the limits that the manual states.
func DefaultLimits() Limits { return Limits{Assignments: 256, Bytes: 4 << 20} }

// Declare adds the limits' flags.
func (l *Limits) Declare(s *config.Set) {
	s.ListVar(&l.Namespaces, "namespaces", "the `namespaces` whose objects may be assigned, or * for all; without it, default and the bridge's own")
	s.CountVar(&l.Assignments, "max-assignments", 1, 4096, "the `number` of objects that one device may be assigned")
	s.BytesVar(&l.Bytes, "max-assigned-bytes", 8<<10, 256<<20, "the largest `size` of all that one device is assigned")
}

// Validate says which setting is wrong.
func (l Limits) Validate() error {
	for _, namespace := range l.Namespaces {
		if namespace != allNamespaces && !input.IsDNS(namespace, 63) {
			return fmt.Errorf("namespaces: %.80q is not a namespace: use lower-case names with commas between, or * alone for all", namespace)
		}
	}
	return nil
}

// admits reports whether a namespace's objects may be assigned. own is the bridge's namespace.
// A cluster-scoped object always may, since creating one needs a cluster-wide permission.
func (l Limits) admits(namespace, own string) bool {
	return namespace == "" || covers(l.listed(own), namespace)
}

// listed returns each namespace whose objects may be assigned, or [metav1.NamespaceAll] alone.
func (l Limits) listed(own string) []string {
	switch {
	case slices.Contains(l.Namespaces, allNamespaces):
		return []string{metav1.NamespaceAll}
	case len(l.Namespaces) == 0:
		l.Namespaces = []string{metav1.NamespaceDefault, cmp.Or(own, metav1.NamespaceDefault)}
	}
	return slices.Compact(slices.Sorted(slices.Values(l.Namespaces)))
}

func covers(listed []string, namespace string) bool {
	return slices.Contains(listed, namespace) || slices.Contains(listed, metav1.NamespaceAll)
}
