// Package deviceplugins stands in for the kubelet towards stock device plugins, and counts their devices.
// It allocates none: the agent runs no containers.
package deviceplugins

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/grpc"
	"github.com/outvane/outvane/internal/input"
)

// These and the field numbers are those of k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1.
const (
	version        = "v1beta1"
	registerMethod = "/v1beta1.Registration/Register"
	watchMethod    = "/v1beta1.DevicePlugin/ListAndWatch"
)

const (
	// MaxResources bounds the names that plugins may register.
	MaxResources = 32
	// storeKey is where the agent's store keeps each resource's capacity and socket.
	storeKey = "devicePlugins"
	// forgetAfter is as long as the kubelet keeps the capacity of a plugin that has gone.
	forgetAfter = 5 * time.Minute
	firstRetry  = 250 * time.Millisecond
	maxRetry    = 10 * time.Second
	notRunning  = "the device plugin does not answer"
)

// Resource counts the devices of one plugin.
type Resource struct {
	Capacity, Healthy int64
	// Health is a human-readable summary.
	Health string
}

// Store keeps values across restarts.
type Store interface {
	LoadValue(key string) []byte
	SaveValueSoon(key string, value []byte) error
}

// Options configure [Run].
type Options struct {
	// Dir is where plugins look for kubelet.sock.
	Dir   string
	Store Store
	// Changed is given every resource, whenever one has changed. It must not block.
	Changed func(map[string]Resource)
	Log     zerolog.Logger
}

// registry follows each resource's plugin.
type registry struct {
	Options
	checkPeriod, forgetAfter time.Duration
	watchers                 sync.WaitGroup

	mu      sync.Mutex
	plugins map[string]*plugin // by resource name
	saved   string
}

type plugin struct {
	Socket   string `json:"socket"`
	Capacity int64  `json:"capacity"`

	healthy int64
	health  string
	stop    context.CancelFunc
}

// Run serves until ctx ends. While a kubelet has the directory, it serves nothing and has no resources.
func Run(ctx context.Context, o Options) {
	r := &registry{Options: o, checkPeriod: checkPeriod, forgetAfter: forgetAfter}
	r.serve(ctx)
}

func load(s Store) (plugins map[string]plugin) {
	_ = json.Unmarshal(s.LoadValue(storeKey), &plugins) // nothing is stored at first
	return plugins
}

// Remembered returns the last run's resources, with no healthy device, for use until [Run] calls [Options.Changed].
func Remembered(s Store) map[string]Resource {
	resources := map[string]Resource{}
	for name, p := range load(s) {
		resources[name] = Resource{Capacity: p.Capacity, Health: notRunning}
	}
	return resources
}

// resume follows the last run's plugins, since some never register again. Until one answers, none of its devices is healthy.
func (r *registry) resume(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plugins, r.saved = map[string]*plugin{}, string(r.Store.LoadValue(storeKey))
	for name, p := range load(r.Store) {
		r.follow(ctx, name, p.Socket, p.Capacity)
	}
	r.publish()
}

func (r *registry) register(ctx context.Context, request grpc.Message) *grpc.Status {
	socket, name := request.Text(2), request.Text(3)
	refuse := func(code int, format string, args ...any) *grpc.Status {
		return &grpc.Status{Code: code, Message: fmt.Sprintf(format, args...)}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.plugins[name]
	switch err := input.CheckResourceName(name); {
	case request.Text(1) != version:
		return refuse(grpc.InvalidArgument, "the API version %.20q is not supported: use %s", request.Text(1), version)
	case err != nil:
		return refuse(grpc.InvalidArgument, "%v", err)
	case !filepath.IsLocal(socket) || len(socket) > maxSocketPath || filepath.Clean(socket) == socketName:
		return refuse(grpc.InvalidArgument, "the endpoint %.120q is not the name of a socket in the plugins' directory", socket)
	case old == nil && len(r.plugins) >= MaxResources:
		return refuse(grpc.ResourceExhausted, "device plugins have registered %d resources, which is the limit", MaxResources)
	case ctx.Err() != nil:
		return refuse(grpc.Unavailable, "the agent is stopping")
	}
	var capacity int64
	if old != nil {
		old.stop()
		capacity = old.Capacity
	}
	r.Log.Info().Str("resource", name).Str("socket", socket).Msg("a device plugin has registered")
	r.follow(ctx, name, socket, capacity)
	r.publish()
	return nil
}

// follow starts to watch a plugin. The caller holds the lock.
func (r *registry) follow(ctx context.Context, name, socket string, capacity int64) {
	p := &plugin{Socket: socket, Capacity: capacity, health: notRunning}
	ctx, p.stop = context.WithCancel(ctx)
	r.plugins[name] = p
	r.watchers.Go(func() {
		defer p.stop()
		r.watch(ctx, name, p)
	})
}

// watch keeps asking a plugin for its devices. A plugin that has died keeps its capacity for as long as its
// socket is there. If the socket stays absent for forgetAfter, the plugin counts as uninstalled.
func (r *registry) watch(ctx context.Context, name string, p *plugin) {
	path := filepath.Join(r.Dir, p.Socket)
	for retry, seen, logged := firstRetry, time.Now(), false; ; retry = min(2*retry, maxRetry) {
		began := time.Now()
		err := grpc.Stream(ctx, path, watchMethod, nil, func(reply []byte) error {
			found, err := count(reply)
			if err == nil {
				r.update(name, p, func() { p.Capacity, p.healthy, p.health = found.Capacity, found.Healthy, found.Health })
			}
			return err
		})
		if ctx.Err() != nil {
			return
		}
		r.update(name, p, func() {
			if p.healthy, p.health = 0, notRunning; errors.Is(err, fs.ErrPermission) {
				p.health = "the agent's user may not write to the device plugin's socket"
			}
		})
		if time.Since(began) > maxRetry { // the plugin had been running, so this is a new failure
			retry, logged = firstRetry, false
		}
		if !logged {
			logged = true
			r.Log.Warn().Err(err).Str("resource", name).Msg("a device plugin does not answer, so none of its devices counts as healthy")
		}
		if !errors.Is(err, fs.ErrNotExist) {
			seen = time.Now()
		} else if time.Since(seen) >= r.forgetAfter {
			r.update(name, p, func() { delete(r.plugins, name) })
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retry):
		}
	}
}

// update makes a change, unless a later registration has replaced the plugin.
func (r *registry) update(name string, p *plugin, change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plugins[name] == p {
		change()
		r.publish()
	}
}

// publish calls Changed and saves the plugins. The caller holds the lock. A change of health writes nothing to the disk.
func (r *registry) publish() {
	resources := map[string]Resource{}
	for name, p := range r.plugins {
		resources[name] = Resource{p.Capacity, p.healthy, p.health}
	}
	r.Changed(resources)
	stored, _ := json.Marshal(r.plugins) // it holds only text and whole numbers
	if string(stored) != r.saved && r.Store.SaveValueSoon(storeKey, stored) == nil {
		r.saved = string(stored)
	}
}

// count reads a ListAndWatchResponse. Like the kubelet, it counts an id once, and takes any health but Healthy for a fault.
func count(reply []byte) (Resource, error) {
	response, err := grpc.Parse(reply)
	if err != nil {
		return Resource{}, err
	}
	healthy := map[string]bool{}
	for _, entry := range response.All(1) {
		device, err := grpc.Parse(entry)
		if err != nil {
			return Resource{}, err
		}
		healthy[device.Text(1)] = device.Text(2) == "Healthy"
	}
	unhealthy := slices.DeleteFunc(slices.Sorted(maps.Keys(healthy)), func(id string) bool { return healthy[id] })
	r := Resource{Capacity: int64(len(healthy)), Healthy: int64(len(healthy) - len(unhealthy)), Health: "Healthy"}
	switch {
	case len(healthy) == 0:
		r.Health = "the device plugin finds no device"
	case len(unhealthy) > 0:
		r.Health = input.Clip(fmt.Sprintf("%d of %d are unhealthy: %s", len(unhealthy), len(healthy), strings.Join(unhealthy[:min(len(unhealthy), 8)], ", ")))
	}
	return r, nil
}
