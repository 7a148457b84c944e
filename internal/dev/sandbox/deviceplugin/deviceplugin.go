// Package deviceplugin is a device plugin for tests, written as stock ones are: with the kubelet's API and grpc-go.
package deviceplugin

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// Dir returns a plugins' directory whose path is short enough for sockets.
func Dir(t testing.TB) string {
	root, err := os.MkdirTemp("", "kubelet")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	dir := filepath.Join(root, "device-plugins")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Plugin is a running plugin.
type Plugin struct {
	api.UnimplementedDevicePluginServer
	t           testing.TB
	dir, socket string
	server      *grpc.Server

	mu      sync.Mutex
	devices []*api.Device
	changed chan struct{}
}

// Start serves devices, as [Plugin.Set] takes them, until the test ends.
func Start(t testing.TB, dir, socket string, devices ...string) *Plugin {
	t.Helper()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, socket)})
	if err != nil {
		t.Fatal(err)
	}
	listener.SetUnlinkOnClose(false)
	p := &Plugin{t: t, dir: dir, socket: socket, server: grpc.NewServer(), changed: make(chan struct{})}
	p.Set(devices...)
	api.RegisterDevicePluginServer(p.server, p)
	go func() { _ = p.server.Serve(listener) }()
	t.Cleanup(p.Kill)
	return p
}

// Kill ends the plugin as a crash does, which leaves its socket.
func (p *Plugin) Kill() { p.server.Stop() }

// Set replaces the devices. Each is written as ID=HEALTH.
func (p *Plugin) Set(devices ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.devices = nil
	for _, device := range devices {
		id, health, _ := strings.Cut(device, "=")
		p.devices = append(p.devices, &api.Device{ID: id, Health: health, Topology: &api.TopologyInfo{Nodes: []*api.NUMANode{{ID: 1}}}})
	}
	close(p.changed)
	p.changed = make(chan struct{})
}

// ListAndWatch implements [api.DevicePluginServer].
func (p *Plugin) ListAndWatch(_ *api.Empty, stream api.DevicePlugin_ListAndWatchServer) error {
	for {
		p.mu.Lock()
		devices, changed := p.devices, p.changed
		p.mu.Unlock()
		if err := stream.Send(&api.ListAndWatchResponse{Devices: devices}); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}

// Register waits for kubelet.sock, and makes one request.
func (p *Plugin) Register(request *api.RegisterRequest) error {
	conn, err := grpc.NewClient("unix://"+filepath.Join(p.dir, "kubelet.sock"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(p.t.Context(), sandbox.Timeout)
	defer cancel()
	_, err = api.NewRegistrationClient(conn).Register(ctx, request, grpc.WaitForReady(true))
	return err
}

// MustRegister offers the devices as a resource.
func (p *Plugin) MustRegister(resource string) {
	p.t.Helper()
	options := &api.DevicePluginOptions{GetPreferredAllocationAvailable: true}
	if err := p.Register(&api.RegisterRequest{Version: api.Version, Endpoint: p.socket, ResourceName: resource, Options: options}); err != nil {
		p.t.Fatal(err)
	}
}
