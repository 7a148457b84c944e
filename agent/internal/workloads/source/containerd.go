package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/agent/internal/grpc"
	"github.com/outvane/outvane/topics"
)

// The fields' numbers are those of containerd's api, and of the metrics in containerd/cgroups.
const (
	containerdServices = "/containerd.services."

	taskCreated = 1
	taskRunning = 2
	taskStopped = 3
	taskPaused  = 4
	taskPausing = 5
)

const errCRIFailed Problem = "containerd's CRI plugin has failed to load"

// containerdInfo is for a containerd that does not serve CRI. That is healthy if CRI is
// switched off, as in Docker's package, which also takes it out of the list of plugins.
func (r *Runtime) containerdInfo(ctx context.Context) (runtimeInfo, error) {
	reply, err := r.call(ctx, containerdServices+"version.v1.Version/Version", nil)
	if err != nil {
		return runtimeInfo{}, err
	}
	plugins, err := r.call(ctx, containerdServices+"introspection.v1.Introspection/Plugins", grpc.AppendText(nil, 1, "id==cri"))
	if err != nil {
		return runtimeInfo{}, err
	}
	for _, plugin := range plugins.children(1) {
		if plugin.Bytes(7) != nil {
			return runtimeInfo{}, fmt.Errorf("%w: %.200s", errCRIFailed, plugin.child(7).Text(2))
		}
	}
	version, err := versionURL("containerd", reply.Text(1))
	return runtimeInfo{version: version}, err
}

// listContainerd skips the namespace k8s.io if cri is true, since CRI lists those containers with their pods' names.
func (r *Runtime) listContainerd(ctx context.Context, patterns Patterns, cri bool) (all []Workload, err error) {
	reply, err := r.call(ctx, containerdServices+"namespaces.v1.Namespaces/List", nil)
	if err != nil {
		return nil, err
	}
	for _, namespace := range reply.children(1) {
		if name := namespace.Text(1); name != "k8s.io" || !cri {
			found, err := r.listNamespace(ctx, name, patterns)
			if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
	}
	return all, nil
}

func (r *Runtime) listNamespace(ctx context.Context, namespace string, patterns Patterns) (all []Workload, err error) {
	call := func(method string, request []byte) ([]message, error) {
		reply, err := r.call(ctx, containerdServices+method, request, "containerd-namespace", namespace)
		return reply.children(1), err
	}
	containers, err := call("containers.v1.Containers/List", nil)
	if err != nil {
		return nil, err
	}
	tasks, err := call("tasks.v1.Tasks/List", nil)
	if err != nil {
		return nil, err
	}
	for _, c := range containers {
		id := c.Text(1)
		w := Workload{Name: cmp.Or(c.entry(2, "nerdctl/name"), id), Image: c.Text(3), State: topics.StateStopped}
		if namespace != "default" {
			w.Name = namespace + "/" + w.Name
		}
		if !patterns.Match(w.Name) {
			continue
		}
		// Those are the labels of containerd's restart monitor.
		restarts, _ := strconv.ParseUint(c.entry(2, "containerd.io/restart.count"), 10, 32)
		w.Restarts = new(int64(restarts))
		if i := slices.IndexFunc(tasks, func(task message) bool { return task.Text(2) == id }); i >= 0 {
			metrics, _ := call("tasks.v1.Tasks/Metrics", grpc.AppendText(nil, 1, "id=="+strconv.Quote(id))) // a task that has ended may have none
			w.readTask(tasks[i], metrics)
		}
		all = append(all, w)
	}
	return all, nil
}

func (w *Workload) readTask(task message, metrics []message) {
	var usage cgroupUsage
	if len(metrics) > 0 {
		usage = parseMetrics(metrics[0].child(3))
	}
	switch task.Uint(4) {
	case taskRunning:
		w.State, w.CPUTime, w.MemoryBytes = topics.StateRunning, cpuTime(usage.cpuNanos), usage.memoryBytes
	case taskPaused, taskPausing:
		w.State = topics.StatePaused
	case taskStopped:
		at := task.child(10)
		w.Exits = []Exit{containerExit(time.Unix(int64(at.Uint(1)), int64(at.Uint(2))), int64(task.Uint(9)), usage.oomKills > 0)}
		w.State = exited(w.Exits[0])
	case taskCreated:
		w.State = topics.StateStarting
	}
}

type cgroupUsage struct {
	cpuNanos, oomKills uint64
	memoryBytes        *int64
}

// parseMetrics reads a google.protobuf.Any, which holds the metrics of cgroups v1 or v2.
func parseMetrics(wrapped message) cgroupUsage {
	m := wrapped.child(2)
	switch memory := m.child(4); {
	case strings.HasSuffix(wrapped.Text(1), "cgroups.v2.Metrics"):
		return cgroupUsage{1000 * m.child(2).Uint(1), m.child(8).Uint(5), workingSet(memory.Uint(32), memory.Uint(13))}
	case strings.HasSuffix(wrapped.Text(1), "cgroups.v1.Metrics"):
		return cgroupUsage{m.child(3).child(1).Uint(1), m.child(9).Uint(3), workingSet(memory.child(33).Uint(2), memory.Uint(30))}
	}
	return cgroupUsage{}
}
