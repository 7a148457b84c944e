package source

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/outvane/outvane/agent/internal/grpc"
	"github.com/outvane/outvane/topics"
)

// Runtime is the container runtime on a Unix socket. It is not safe for concurrent use.
type Runtime struct {
	Socket string
	// usesDockerAPI is true once it has answered as Docker and Podman do.
	usesDockerAPI bool
	// exits holds, by id, what is known of the last exit of each of Docker's containers.
	exits map[string]pastExit
}

// Version returns the runtime's name and version as a Node has them, as in containerd://1.7.2.
func (r *Runtime) Version(ctx context.Context) (string, error) {
	found, err := r.identify(ctx)
	return found.version, err
}

// List returns the containers that match, and one in the state missing for each literal name that matches none.
func (r *Runtime) List(ctx context.Context, patterns Patterns) (all []Workload, err error) {
	found, err := r.identify(ctx)
	if err == nil && r.usesDockerAPI {
		all, err = r.listDocker(ctx, patterns)
	}
	if err == nil && found.cri {
		all, err = r.listCRI(ctx, patterns)
	}
	if err == nil && strings.HasPrefix(found.version, "containerd:") {
		var own []Workload
		own, err = r.listContainerd(ctx, patterns, found.cri)
		all = append(all, own...)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range patterns.Unmatched(all) {
		all = append(all, Workload{Name: name, State: topics.StateMissing})
	}
	return all, nil
}

type runtimeInfo struct {
	version string
	cri     bool
}

// identify asks in both protocols, since a socket's name does not say which one it serves.
func (r *Runtime) identify(ctx context.Context) (runtimeInfo, error) {
	first, second := r.grpcInfo, r.dockerInfo
	if r.usesDockerAPI {
		first, second = second, first
	}
	found, err := first(ctx)
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		return found, e
	}
	if err == nil || errors.Is(err, errRefused) || errors.Is(err, errCRIFailed) { // the other protocol would only add noise
		return found, err
	}
	found, secondErr := second(ctx)
	if secondErr != nil {
		return found, fmt.Errorf("%w; %w", err, secondErr)
	}
	r.usesDockerAPI = !r.usesDockerAPI
	return found, nil
}

func (r *Runtime) grpcInfo(ctx context.Context) (runtimeInfo, error) {
	reply, err := r.call(ctx, criService+"Version", nil)
	if hasCode(err, grpc.Unimplemented) {
		return r.containerdInfo(ctx)
	} else if err != nil {
		return runtimeInfo{}, err
	}
	version, err := versionURL(reply.Text(2), reply.Text(3))
	return runtimeInfo{version, true}, err
}

// versionPattern leaves the lengths to code: as counted repeats they would take 160 KB to compile, in every agent.
var versionPattern = regexp.MustCompile(`^[\w.-]+://[[:graph:]]+$`)

func versionURL(name, version string) (string, error) {
	text := name + "://" + strings.TrimPrefix(version, "v")
	if before, after, _ := strings.Cut(text, "://"); len(before) > 63 || len(after) > 127 || !versionPattern.MatchString(text) {
		return "", fmt.Errorf("%w: %.80q", Problem("the answer is not a runtime's name and version"), text)
	}
	return text, nil
}

// exited is the state of a container that has ended. No runtime says whether it was told to stop,
// so an exit by SIGINT, SIGKILL or SIGTERM is no failure.
func exited(exit Exit) string {
	const sigint, sigkill, sigterm = 128 + 2, 128 + 9, 128 + 15
	if exit.Cause == "" && (exit.Code == 0 || exit.Code == sigint || exit.Code == sigkill || exit.Code == sigterm) {
		return topics.StateStopped
	}
	return topics.StateFailed
}

// workingSet is memory as docker stats and the kubelet count it.
func workingSet(usage, inactiveFiles uint64) *int64 {
	if usage == 0 { // the kernel does not count it
		return nil
	}
	return new(int64(min(usage-min(usage, inactiveFiles), 1<<53)))
}

func containerExit(at time.Time, code int64, oomKilled bool) Exit {
	exit := Exit{Time: at, Code: code & 0xff, Clean: code == 0}
	if oomKilled && code != 0 {
		exit.Cause = OOMKill
	}
	return exit
}

func cpuTime(nanos uint64) *time.Duration {
	if nanos == 0 { // the kernel does not count it
		return nil
	}
	return new(time.Duration(nanos))
}
