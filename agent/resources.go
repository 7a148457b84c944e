package agent

import (
	"encoding/json"
	"fmt"
	"strconv"
	"sync"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

const (
	resourcesNote = "resources"
	// maxResources holds for the config and for local programs each, and leaves room for the GPUs.
	maxResources = topics.MaxItems/2 - 1
)

// resources are the device's extended resources. What a local program announces
// overrides the config, and outlives a restart.
type resources struct {
	configured map[string]string
	notes      *uplink.Uplink
	changed    func()

	mu        sync.Mutex
	announced map[string]resource
}

type resource struct {
	Quantity int64  `json:"quantity"`
	Health   string `json:"health,omitempty"`
}

func newResources(configured map[string]string, notes *uplink.Uplink, changed func()) *resources {
	r := &resources{configured: configured, notes: notes, changed: changed, announced: map[string]resource{}}
	_ = json.Unmarshal(notes.Recall(resourcesNote), &r.announced) // there is no note at first
	return r
}

// Announce implements [localapi.Device].
func (r *resources) Announce(name string, quantity int64, health string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, held := r.announced[name]
	if !held && len(r.announced) >= maxResources {
		return fmt.Errorf("%w: programs have announced %d resources: delete one", uplink.ErrTooMany, maxResources)
	}
	r.announced[name] = resource{quantity, input.Clip(health)}
	return r.save(!held || old != r.announced[name])
}

// Retract implements [localapi.Device].
func (r *resources) Retract(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, held := r.announced[name]
	delete(r.announced, name)
	return r.save(held)
}

func (r *resources) save(changed bool) error {
	if changed {
		r.changed()
	}
	note, _ := json.Marshal(r.announced)
	return r.notes.Remember(resourcesNote, note)
}

func (r *resources) extendedResources() (quantities map[string]int64, health map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	quantities, health = map[string]int64{}, map[string]string{}
	for name, quantity := range r.configured {
		quantities[name], _ = strconv.ParseInt(quantity, 10, 64) // checked when it was set
	}
	for name, announced := range r.announced {
		if quantities[name] = announced.Quantity; announced.Health != "" {
			health[name] = announced.Health
		}
	}
	return quantities, health
}
