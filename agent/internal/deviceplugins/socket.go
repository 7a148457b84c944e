package deviceplugins

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/outvane/outvane/agent/internal/grpc"
)

const (
	socketName    = "kubelet.sock"
	maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1
	checkPeriod   = 10 * time.Second
)

// kubeletFiles outlast the kubelet that wrote them, so that a kubelet which is only restarting keeps its directory.
var kubeletFiles = []string{"kubelet_internal_checkpoint", "../cpu_manager_state"}

// CheckDir says why dir cannot be the plugins' directory. An empty one means none.
func CheckDir(dir string) error {
	if dir != "" && (!filepath.IsAbs(dir) || len(filepath.Join(dir, socketName)) > maxSocketPath) {
		return fmt.Errorf("use a whole path of at most %d bytes, as in /var/lib/kubelet/device-plugins", maxSocketPath-len(socketName)-1)
	}
	return nil
}

// serve listens for as long as no kubelet uses the directory, and listens anew if the socket is deleted.
func (r *registry) serve(ctx context.Context) {
	var logged string
	for {
		err := r.serveOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		wait := firstRetry
		if err != nil {
			r.Changed(map[string]Resource{})
			if wait = r.checkPeriod; err.Error() != logged {
				r.Log.Error().Err(err).Str("directory", r.Dir).Msg("device plugins are not served; will keep trying")
			}
			logged = err.Error()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

func (r *registry) serveOnce(ctx context.Context) error {
	path := filepath.Join(r.Dir, socketName)
	listener, ours, err := listen(path)
	if err != nil {
		return err
	}
	isOurs := func() bool {
		now, err := os.Lstat(path)
		return err == nil && os.SameFile(now, ours)
	}
	ctx, stop := context.WithCancel(ctx)
	server := grpc.NewServer(registerMethod, func(request grpc.Message) ([]byte, *grpc.Status) { return nil, r.register(ctx, request) })
	r.resume(ctx)
	r.watchers.Go(func() { _ = server.Serve(listener) }) // it ends with Close
	defer func() {
		r.mu.Lock() // past this, no plugin registers
		stop()
		r.mu.Unlock()
		if isOurs() {
			_ = os.Remove(path) // if this fails, the next start removes it
		}
		_ = server.Close()
		r.watchers.Wait()
	}()
	for ticks := time.Tick(r.checkPeriod); isOurs(); {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
	return nil
}

// listen makes a new socket, which tells plugins to register again. It replaces only a stale socket that an agent has left.
func listen(path string) (*net.UnixListener, fs.FileInfo, error) {
	dir := filepath.Dir(path)
	for _, name := range kubeletFiles {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return nil, nil, fmt.Errorf("a kubelet uses this directory: leave out --device-plugins, or delete its %s if it is gone for good", info.Name())
		}
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, nil, fmt.Errorf("%w: make the directory, and give it to the agent's user", err)
	}
	if info, err := os.Lstat(path); err == nil {
		conn, err := net.DialTimeout("unix", path, time.Second)
		if err == nil {
			conn.Close()
		}
		if info.Mode().Type() != fs.ModeSocket || !errors.Is(err, syscall.ECONNREFUSED) {
			return nil, nil, fmt.Errorf("%s is in use, perhaps by a kubelet: leave out --device-plugins, or stop that program", socketName)
		}
		if err := os.Remove(path); err != nil {
			return nil, nil, err
		}
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, nil, fmt.Errorf("%w: let the agent's user write to the directory", err)
	}
	listener.SetUnlinkOnClose(false) // by the time of Close, a kubelet may have its own socket at this path
	err = os.Chmod(path, 0o660)
	info, statErr := os.Lstat(path)
	if err = errors.Join(err, statErr); err != nil {
		listener.Close()
		return nil, nil, err
	}
	return listener, info, nil
}
