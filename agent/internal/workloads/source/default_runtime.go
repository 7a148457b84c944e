package source

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// defaultSockets has Docker's first, since it runs a containerd of its own, which knows its containers only by id.
var defaultSockets = []string{
	"/run/docker.sock", "/run/balena-engine.sock", "/run/podman/podman.sock", "/run/k3s/containerd/containerd.sock", "/run/k0s/containerd.sock",
	"/var/snap/microk8s/common/run/containerd.sock", "/run/crio/crio.sock", "/run/containerd/containerd.sock",
}

const errNoRuntime Problem = "no container runtime's socket is in a usual place: start the runtime, or give its socket as containerRuntime"

// DefaultRuntime is the runtime on the first of the usual sockets that exists. It is not safe for concurrent use.
type DefaultRuntime struct{ found *Runtime }

// List never moves on to a later socket: while Docker is down, its containerd would say that all is well.
func (u *DefaultRuntime) List(ctx context.Context, patterns Patterns) ([]Workload, error) {
	var failure error = errNoRuntime
	for _, socket := range defaultSockets {
		socket = filepath.Join(os.Getenv("HOST_ROOT"), socket)
		if u.found != nil && u.found.Socket == socket {
			break
		}
		_, err := os.Stat(socket)
		if err == nil {
			u.found = &Runtime{Socket: socket}
			break
		} else if errors.Is(err, fs.ErrPermission) { // the agent may not enter its directory, which is the error to report
			failure = err
		}
	}
	if u.found == nil {
		return nil, failure
	}
	return u.found.List(ctx, patterns)
}
