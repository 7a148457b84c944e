// Package known remembers devices that the bridge has not heard since it started, so that
// one which died meanwhile does not vanish.
//
// The broker retains each device's state, but may lose it. So a bridge with no cluster, which has
// no EdgeDevices to go by, also keeps a file.
package known

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// savePeriod spaces the writes of the file while devices change.
const savePeriod = 5 * time.Second

// Devices holds the last known state of each device.
type Devices struct {
	fleet  *fleet.Fleet
	limits fleet.Limits
	// path is the file. It is empty with a cluster, whose EdgeDevices list the devices.
	path string
	log  zerolog.Logger

	mu      sync.Mutex
	devices map[string]entry

	// Run owns these.
	saved   map[string]entry
	failing bool
}

type entry struct {
	State *topics.State `json:"state,omitempty"`
	// Offline is why the device went offline, or empty if it had not.
	Offline topics.PresenceReason `json:"offline,omitempty"`
}

var offline = map[topics.PresenceReason]fleet.Liveness{topics.Stopped: fleet.Stopped, topics.LinkLost: fleet.Lost}

// New reads the file, if a path is given, and has the fleet expect its devices.
func New(view *fleet.Fleet, limits fleet.Limits, path string, log zerolog.Logger) *Devices {
	k := &Devices{fleet: view, limits: limits, path: path, log: log, devices: map[string]entry{}}
	if path == "" {
		return k
	}
	var err error
	if k.saved, err = read(path); err != nil {
		log.Warn().Err(err).Str("file", path).Msg("the list of devices cannot be read, so only those whose state the broker retains, or that connect, are known")
	}
	for name, e := range k.saved {
		k.add(name, e)
	}
	return k
}

// State returns the last known state of a device that has not been heard, or nil. Only its labels and inventory are there.
func (k *Devices) State(name string) *topics.State {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.devices[name].State
}

// Received records a device's retained state. An empty message, which retiring a device sends, deletes it.
func (k *Devices) Received(m mqtt.Message) {
	if !m.Retained && len(m.Payload) > 0 || int64(len(m.Payload)) > k.limits.MessageBytes {
		return
	}
	topic, err := topics.Parse(m.Topic)
	if err != nil || topic.Kind != topics.KindState {
		return
	}
	var state topics.State
	if json.Unmarshal(m.Payload, &state) == nil && state.Validate() == nil {
		k.add(topic.Device, entry{State: rememberedState(&state)})
	} else if len(m.Payload) == 0 {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.devices, topic.Device)
	}
}

func (k *Devices) add(name string, e entry) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, found := k.devices[name]; !found && len(k.devices) >= k.limits.Devices {
		return
	}
	if k.devices[name] = e; k.path == "" {
		return
	}
	var heartbeat time.Duration
	if e.State != nil {
		heartbeat = e.State.HeartbeatPeriod()
	}
	k.fleet.Expect(name, heartbeat, offline[e.Offline])
}

// rememberedState returns the part of a state that is remembered: what identifies the device, and its heartbeat period.
func rememberedState(state *topics.State) *topics.State {
	i := &state.Inventory
	return &topics.State{AgentVersion: state.AgentVersion, HeartbeatSeconds: state.HeartbeatSeconds, Labels: state.Labels, Inventory: topics.Inventory{
		Hostname: i.Hostname, OSImage: i.OSImage, KernelVersion: i.KernelVersion, Architecture: i.Architecture, Board: i.Board, CPUModel: i.CPUModel,
		ContainerRuntimeVersion: i.ContainerRuntimeVersion, SerialNumber: i.SerialNumber, Firmware: i.Firmware, Packages: i.Packages,
	}}
}

// Run keeps the file up to date until ctx ends.
func (k *Devices) Run(ctx context.Context) {
	for tick := time.Tick(savePeriod); ctx.Err() == nil; k.save() {
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

func (k *Devices) save() {
	if k.path == "" {
		k.dropHeard()
		return
	}
	current := k.snapshot()
	if maps.Equal(current, k.saved) {
		return
	}
	err := write(k.path, k.saved, current)
	if err == nil {
		k.saved = current
	} else if !k.failing {
		k.log.Warn().Err(err).Msg("the list of devices cannot be saved, so one that dies while the bridge is away is known only if the broker remembers it: check --data-dir")
	}
	k.failing = err != nil
}

// dropHeard frees the remembered states of the devices that have been heard.
func (k *Devices) dropHeard() {
	k.mu.Lock()
	defer k.mu.Unlock()
	unheard := map[string]entry{} // a new map, since deleting keys frees none of a map's memory
	for name, e := range k.devices {
		if d, _ := k.fleet.Device(name); d.State == nil {
			unheard[name] = e
		}
	}
	k.devices = unheard
}

// snapshot returns an entry for each of the fleet's devices. It also frees the remembered states of the devices that have been heard.
func (k *Devices) snapshot() map[string]entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	current := map[string]entry{}
	for d := range k.fleet.Devices() {
		e := entry{State: k.devices[d.Name].State}
		if d.State != nil {
			e.State = d.State
			delete(k.devices, d.Name)
		}
		for reason, liveness := range offline {
			if d.Liveness == liveness {
				e.Offline = reason
			}
		}
		current[d.Name] = e
	}
	return current
}
