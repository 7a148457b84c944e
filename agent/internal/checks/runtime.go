package checks

import (
	"context"
	"fmt"

	"github.com/outvane/outvane/agent/internal/workloads/source"
)

const runtimeCheck = "ContainerRuntime"

// ValidateRuntime says why address cannot be a container runtime's socket. Empty means none.
func ValidateRuntime(address string) error {
	if _, ok := socketPath(address); !ok && address != "" {
		return fmt.Errorf("containerRuntime: %.120q is not a socket: use an absolute path or a unix:// URL, as in /run/containerd/containerd.sock", address)
	}
	return nil
}

func runtimeProbe(address string, found func(version string)) probe {
	path, _ := socketPath(address)
	runtime := &source.Runtime{Socket: path}
	return func(ctx context.Context) error {
		if err := ValidateRuntime(address); err != nil {
			return err
		}
		version, err := runtime.Version(ctx)
		if err == nil {
			found(version)
		}
		return err
	}
}
