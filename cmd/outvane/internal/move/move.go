// Package move finds out which devices have followed an order to use another broker.
package move

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// State says how far a device has got.
type State string

// The states. A device has Moved only if it says so.
const (
	Moved    State = "Moved"
	NotMoved State = "NotMoved" // connected to an old broker
	Away     State = "Away"
)

// Device is one device's progress.
type Device struct {
	Name   string
	State  State
	Broker string
	// Why is for people.
	Why string
}

// Behind returns the names of the devices that have not moved.
func Behind(devices []Device) (names []string) {
	for _, d := range devices {
		if d.State != Moved {
			names = append(names, d.Name)
		}
	}
	return names
}

// retained is what one broker holds of one device.
type retained struct {
	hasState, online bool
	broker           topics.BrokerState
}

// Progress reads the devices' retained messages on each broker. It also returns an error for each broker that did not answer.
func Progress(ctx context.Context, a *pki.Authority, wait time.Duration) (devices []Device, unanswered []error) {
	order, former := a.Move()
	names := map[string]bool{}
	for _, name := range a.Names() {
		if id, _ := a.Identity(name); id.Role == bundle.Device {
			names[name] = true
		}
	}
	var brokers []map[string]retained
	// One at a time, since two of the addresses may lead to one broker, where the logins would evict each other.
	for _, url := range append([]string{order.Broker}, former...) {
		held, err := read(ctx, a, url, wait)
		if err != nil {
			unanswered = append(unanswered, fmt.Errorf("%s cannot be asked, so its devices count as away: %w", url, err))
		}
		for name, r := range held {
			if id, _ := a.Identity(name); r.hasState && !id.Retired {
				names[name] = true
			}
		}
		brokers = append(brokers, held)
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		var old retained
		for _, held := range brokers[1:] {
			if r := held[name]; r.hasState && (!old.hasState || r.broker.Move > old.broker.Move) {
				old = r
			}
		}
		devices = append(devices, deviceProgress(name, *order, brokers[0][name], old))
	}
	return devices, unanswered
}

func deviceProgress(name string, order topics.Move, onNew, onOld retained) Device {
	reported := onNew.broker
	if reported.Move >= order.Sequence && reported.NotMoved == "" && slices.Contains(order.Addresses(), reported.URL) {
		return Device{Name: name, State: Moved, Broker: reported.URL}
	}
	// An agent that does not support move orders may have been given the new address by hand.
	if onNew.hasState && reported.URL == "" && onNew.online && !onOld.online {
		return Device{Name: name, State: Moved, Broker: order.Broker}
	}
	if onOld.hasState {
		reported = onOld.broker
	}
	d := Device{Name: name, State: Away, Broker: reported.URL, Why: reported.NotMoved}
	if onOld.online || !onOld.hasState && onNew.online {
		d.State = NotMoved
	}
	switch {
	case !onOld.hasState && !onNew.hasState:
		d.Why = "no broker has heard of it since it started"
	case reported.URL == "":
		d.Why = "its agent does not support broker moves: upgrade it, and give it a bundle"
	case reported.Move < order.Sequence:
		d.Why = "it has not received the order"
	default:
		d.Why = cmp.Or(d.Why, "its bundle is newer than the order, and names another broker")
	}
	return d
}

func read(ctx context.Context, a *pki.Authority, url string, wait time.Duration) (map[string]retained, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	login, err := a.TemporaryBundle(a.NameOf(pki.RoleTool))
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	held := map[string]retained{}
	filter := func(kind topics.Kind) string { return topics.Topic{Fleet: a.Fleet, Device: "+", Kind: kind}.String() }
	conn, err := mqtt.Dial(ctx, mqtt.Options{
		Broker: mqtt.Broker{URL: url, InMemory: &login}, ClientID: mqtt.TemporaryClientID(),
		Subscribe: []string{filter(topics.KindState), filter(topics.KindPresence)}, KeepAlive: time.Minute, QueueBytes: 1 << 20,
	}, nil, func(m mqtt.Message) {
		var payload struct {
			Online bool               `json:"online"`
			Broker topics.BrokerState `json:"broker"`
		}
		topic, err := topics.Parse(m.Topic)
		if err != nil || json.Unmarshal(m.Payload, &payload) != nil {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		r := held[topic.Device]
		if topic.Kind == topics.KindState {
			r.hasState, r.broker = true, payload.Broker
		} else {
			r.online = payload.Online
		}
		held[topic.Device] = r
	})
	if err != nil {
		return nil, err
	}
	// The broker confirms this empty request only after it has sent all that it retains.
	err = conn.Deliver(ctx, mqtt.Message{Topic: issuerapi.RequestTopic(a.Fleet), Payload: []byte("{}")})
	conn.Close()
	return held, err
}
