package devices

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
)

// Cache holds the fleet's EdgeDevices, and those with no fleet label, which any fleet may
// take. Of another fleet's it has only the name and that label.
type Cache = kube.Cache[*v1alpha1.EdgeDevice]

// NewCache makes no request.
func NewCache(client *kube.Client) *Cache { return newCache(client, client.Devices()) }

func newCache(client *kube.Client, source kube.Source[*v1alpha1.EdgeDeviceList]) *Cache {
	cache := kube.NewCache(client, "edgedevices", source, &v1alpha1.EdgeDevice{}, "")
	cache.Trim(kube.Trimming[*v1alpha1.EdgeDevice]{
		Compact: new(commonParts).share,
		Summarize: func(object *v1alpha1.EdgeDevice) (string, bool) {
			fleet, labelled := object.Labels[v1alpha1.FleetLabel]
			return fleet, labelled && fleet != client.Fleet
		},
		Expand: func(object metav1.ObjectMeta, fleet string) *v1alpha1.EdgeDevice {
			object.Labels = map[string]string{v1alpha1.FleetLabel: fleet}
			return &v1alpha1.EdgeDevice{ObjectMeta: object}
		},
	})
	return cache
}

// commonParts holds what devices have in common. Most of a decoded EdgeDevice is its
// maps, and devices of one model or site have equal ones.
type commonParts struct {
	mu              sync.Mutex
	texts           interned[string]
	lists           interned[[]string]
	labels          interned[map[string]string]
	capacity, usage interned[map[corev1.ResourceName]resource.Quantity]
	percents        interned[map[corev1.ResourceName]int32]
}

// share replaces parts of an object with equal ones that other objects hold.
func (p *commonParts) share(object *v1alpha1.EdgeDevice) {
	p.mu.Lock()
	defer p.mu.Unlock()
	texts := func(all ...*string) {
		for _, text := range all {
			*text = internText(&p.texts, *text)
		}
	}
	s, info := &object.Status, &object.Status.NodeInfo
	texts(&object.APIVersion, &object.Kind, &s.AgentVersion, &s.Board, &s.CPUModel,
		&info.KernelVersion, &info.OSImage, &info.OperatingSystem, &info.Architecture, &info.ContainerRuntimeVersion)
	if cap(s.Conditions) > len(s.Conditions) { // the decoder leaves room for more
		s.Conditions = slices.Clip(slices.Clone(s.Conditions))
	}
	for i := range s.Conditions {
		c := &s.Conditions[i]
		texts(&c.Type, (*string)(&c.Status), &c.Reason, &c.Message)
	}
	s.ManagedConditions = internList(&p.lists, s.ManagedConditions)
	object.Labels, object.Annotations = internMap(&p.labels, object.Labels), internMap(&p.labels, object.Annotations)
	s.ResourceHealth = internMap(&p.labels, s.ResourceHealth)
	s.Capacity, s.Allocatable = internMap(&p.capacity, s.Capacity), internMap(&p.capacity, s.Allocatable)
	s.Usage, s.UsagePercent = internMap(&p.usage, s.Usage), internMap(&p.percents, s.UsagePercent)
}
