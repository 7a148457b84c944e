package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Trimming says how a [Cache] saves memory. Any of its functions may be nil, but Summarize needs Expand.
type Trimming[T Object] struct {
	// Compact makes an object smaller, in place, before anything else sees it.
	Compact func(T)
	// Summarize says which objects are not this fleet's. Of those, the cache keeps only name, UID, version and summary.
	Summarize func(T) (summary string, foreign bool)
	// Expand makes the stub that [Cache.Get] and [Cache.OnChange] give for a foreign object. Never write the stub to the API server.
	Expand func(object metav1.ObjectMeta, summary string) T
}

// Trim sets how the cache saves memory. Call it before [Cache.Run].
func (c *Cache[T]) Trim(t Trimming[T]) { c.trimming = t }

// foreign is what is kept of an object that is not this fleet's. A label selector would hide the
// object, and then its name would look free, and a move to another fleet would look like a deletion.
type foreign struct {
	name, version, summary string
	uid                    types.UID
}

func (f *foreign) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: f.name, UID: f.uid, ResourceVersion: f.version}
}

// GetObjectMeta implements [metav1.ObjectMetaAccessor], which is all that an informer needs.
func (f *foreign) GetObjectMeta() metav1.Object { return new(f.meta()) }

func (c *Cache[T]) compact(object T) {
	object.SetManagedFields(nil) // often larger than all the rest; an update that omits them leaves them as they are
	if c.trimming.Compact != nil {
		c.trimming.Compact(object)
	}
}

// toStored is the informer's transform, which may be handed its own result.
func (c *Cache[T]) toStored(received any) (any, error) {
	object, whole := received.(T)
	if !whole {
		return received, nil
	}
	if c.trimming.Summarize != nil {
		if summary, isForeign := c.trimming.Summarize(object); isForeign {
			return &foreign{name: object.GetName(), uid: object.GetUID(), version: object.GetResourceVersion(), summary: summary}, nil
		}
	}
	c.compact(object)
	return object, nil
}

// fromStored turns what the informer stores into an object, expanding a foreign one. It returns nil for nil.
func (c *Cache[T]) fromStored(stored any) T {
	if f, isForeign := stored.(*foreign); isForeign {
		return c.trimming.Expand(f.meta(), f.summary)
	}
	object, _ := stored.(T)
	return object
}

// sameForeign reports whether an update changes nothing that is kept of a foreign object, but its version.
func sameForeign(old, current any) bool {
	before, wasForeign := old.(*foreign)
	after, isForeign := current.(*foreign)
	return wasForeign && isForeign && before.uid == after.uid && before.summary == after.summary
}
