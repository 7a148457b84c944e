package sampler

import (
	"encoding/json"
	"fmt"
	"strconv"
	"sync"

	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/uplink"
)

// resourcesKey is where the store keeps what programs have announced.
const resourcesKey = "resources"

// Resources are the device's extended resources. What a local program announces
// overrides the config, and outlives a restart.
type Resources struct {
	uplink  *uplink.Uplink
	changed func()

	mu        sync.Mutex
	announced map[string]resource
}

type resource struct {
	Quantity int64  `json:"quantity"`
	Health   string `json:"health,omitempty"`
}

func newResources(u *uplink.Uplink, changed func()) *Resources {
	r := &Resources{uplink: u, changed: changed, announced: map[string]resource{}}
	_ = json.Unmarshal(u.Recall(resourcesKey), &r.announced) // nothing is stored at first
	return r
}

// Announce sets a resource's quantity and health.
func (r *Resources) Announce(name string, quantity int64, health string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, held := r.announced[name]
	if !held && len(r.announced) >= settings.MaxResources {
		return fmt.Errorf("%w: programs have announced %d resources: delete one", uplink.ErrTooMany, settings.MaxResources)
	}
	r.announced[name] = resource{quantity, input.Clip(health)}
	return r.save(!held || old != r.announced[name])
}

// Retract removes what a program announced.
func (r *Resources) Retract(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, held := r.announced[name]
	delete(r.announced, name)
	return r.save(held)
}

func (r *Resources) save(changed bool) error {
	if changed {
		r.changed()
	}
	stored, _ := json.Marshal(r.announced)
	return r.uplink.Remember(resourcesKey, stored)
}

func (r *Resources) merged(configured map[string]string) (quantities map[string]int64, health map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	quantities, health = map[string]int64{}, map[string]string{}
	for name, quantity := range configured {
		quantities[name], _ = strconv.ParseInt(quantity, 10, 64) // checked when it was set
	}
	for name, announced := range r.announced {
		if quantities[name] = announced.Quantity; announced.Health != "" {
			health[name] = announced.Health
		}
	}
	return quantities, health
}
