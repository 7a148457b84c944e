package nodes

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/input"
)

// A kubelet zeroes every extended resource once when it starts, but zeroes a
// device plugin's again in each status, by default every 10 s.
const zeroedAgainWithin = time.Minute

// amount is how much there is of an extended resource.
type amount struct {
	Capacity    int64 `json:"capacity"`
	Allocatable int64 `json:"allocatable"`
	// Restored is when the bridge last rewrote the resource after a kubelet zeroed it, in Unix seconds.
	Restored int64 `json:"restored,omitempty"`
}

type resourceSet map[corev1.ResourceName]amount

func extended(name corev1.ResourceName) bool { return input.CheckResourceName(string(name)) == nil }

// resourcesOf returns the device's extended resources.
func resourcesOf(device *v1alpha1.EdgeDevice) resourceSet {
	wanted := resourceSet{}
	for name := range device.Status.Capacity {
		if a := amountIn(device.Status.Capacity, device.Status.Allocatable, name); extended(name) && min(a.Capacity, a.Allocatable) >= 0 {
			wanted[name] = a
		}
	}
	return wanted
}

func amountIn(capacity, allocatable corev1.ResourceList, name corev1.ResourceName) amount {
	all := capacity[name]
	free, listed := allocatable[name]
	if !listed {
		free = all
	}
	return amount{Capacity: all.Value(), Allocatable: free.Value()}
}

// mergeResources sets the Node's extended resources to wanted, touching only those that are
// ours or absent. It returns the wanted names that another writer holds.
func (o *ownedFields) mergeResources(node *corev1.Node, wanted resourceSet, now time.Time) (taken []string) {
	status, ours := &node.Status, o.Resources
	for name, written := range ours {
		_, present := status.Capacity[name]
		current := amountIn(status.Capacity, status.Allocatable, name)
		switch {
		case !extended(name):
			delete(ours, name)
		case !present, o.Registered, current.Capacity == written.Capacity && current.Allocatable == written.Allocatable:
		case current == amount{} && now.Sub(time.Unix(written.Restored, 0)) > zeroedAgainWithin:
			written.Restored = now.Unix()
			ours[name] = written
		default:
			delete(ours, name)
		}
	}
	for name := range ours {
		if _, keep := wanted[name]; !keep {
			delete(status.Capacity, name)
			delete(status.Allocatable, name)
		}
	}

	o.Resources = resourceSet{}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		_, present := status.Capacity[name]
		written, held := ours[name]
		if present && !held && !o.Registered {
			taken = append(taken, string(name))
			continue
		}
		a := wanted[name]
		a.Restored = written.Restored
		o.Resources[name] = a
		setResource(&status.Capacity, name, quantityOf(a.Capacity))
		setResource(&status.Allocatable, name, quantityOf(a.Allocatable))
	}
	return taken
}

func quantityOf(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }

func setResource(list *corev1.ResourceList, name corev1.ResourceName, quantity resource.Quantity) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = quantity
}
