package sampler

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/outvane/outvane/agent/internal/deviceplugins"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// resourcesKey is where the store keeps what programs have announced.
const resourcesKey = "resources"

// Resources are the device's extended resources. What a local program announces
// overrides the config, and outlives a restart. A device plugin overrides both.
type Resources struct {
	uplink  *uplink.Uplink
	changed func()

	// editing is held through a write, and mu never is.
	editing, mu sync.Mutex
	announced   map[string]resource
	plugins     map[string]deviceplugins.Resource // nil until it is first needed
}

type resource struct {
	Quantity int64  `json:"quantity"`
	Health   string `json:"health,omitempty"`
}

func newResources(u *uplink.Uplink, changed func()) *Resources {
	return &Resources{uplink: u, changed: changed}
}

// Announce sets a resource's quantity and health.
func (r *Resources) Announce(name string, quantity int64, health string) error {
	return r.edit(func(announced map[string]resource) error {
		if _, held := announced[name]; !held && len(announced) >= settings.MaxResources {
			return fmt.Errorf("%w: programs have announced %d resources: delete one", uplink.ErrTooMany, settings.MaxResources)
		}
		announced[name] = resource{quantity, input.Clip(health)}
		return nil
	})
}

// Retract removes what a program announced.
func (r *Resources) Retract(name string) error {
	return r.edit(func(announced map[string]resource) error {
		delete(announced, name)
		return nil
	})
}

// edit stores a change, and only then lets the sampler see it.
func (r *Resources) edit(change func(announced map[string]resource) error) error {
	r.editing.Lock()
	defer r.editing.Unlock()
	old := r.current()
	if old == nil {
		return fmt.Errorf("resources: %w", uplink.ErrUnread)
	}
	next := maps.Clone(old)
	if err := change(next); err != nil {
		return err
	}
	stored, _ := json.Marshal(next)
	err := r.uplink.SaveValue(resourcesKey, stored)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.announced = next; !maps.Equal(old, next) {
		r.changed()
	}
	return err
}

// current returns a map that never changes, or nil while the disk is unread.
func (r *Resources) current() map[string]resource {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.announced == nil && r.uplink.Loaded() {
		r.announced = map[string]resource{}
		_ = json.Unmarshal(r.uplink.LoadValue(resourcesKey), &r.announced) // nothing is stored at first
	}
	return r.announced
}

// SetPlugins replaces the resources of device plugins.
func (r *Resources) SetPlugins(plugins map[string]deviceplugins.Resource) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !maps.Equal(r.plugins, plugins) {
		r.changed()
	}
	r.plugins = plugins
}

// ofPlugins returns a map that never changes.
func (r *Resources) ofPlugins(c *settings.Settings) map[string]deviceplugins.Resource {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.DevicePlugins == "" {
		r.plugins = nil
	} else if r.plugins == nil {
		r.plugins = deviceplugins.Remembered(r.uplink)
	}
	return r.plugins
}

// amounts returns each resource's capacity, and how much of it is allocatable. GPUs count unless something else says how many there are.
func (r *Resources) amounts(c *settings.Settings, gpus []topics.GPUInfo) (capacity, allocatable map[string]int64, health map[string]string) {
	capacity, health = map[string]int64{}, map[string]string{}
	if len(gpus) > 0 {
		capacity[topics.ResourceGPU] = workingGPUs(gpus)
	}
	for name, quantity := range c.Resources {
		capacity[name], _ = strconv.ParseInt(quantity, 10, 64) // checked when it was set
	}
	for name, announced := range r.current() {
		if capacity[name] = announced.Quantity; announced.Health != "" {
			health[name] = announced.Health
		}
	}
	allocatable = maps.Clone(capacity)
	plugins := r.ofPlugins(c)
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		// A state with too many resources would be invalid as a whole.
		if _, listed := capacity[name]; listed || len(capacity) < topics.MaxItems {
			p := plugins[name]
			capacity[name], allocatable[name], health[name] = p.Capacity, p.Healthy, p.Health
		}
	}
	return capacity, allocatable, health
}
