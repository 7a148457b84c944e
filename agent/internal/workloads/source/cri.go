package source

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"github.com/outvane/outvane/agent/internal/grpc"
	"github.com/outvane/outvane/topics"
)

// The fields' numbers are those of k8s.io/cri-api, runtime/v1/api.proto.
const (
	criService = "/runtime.v1.RuntimeService/"

	criRunning = 1
	criExited  = 2
)

// listCRI makes one workload of all runs of a pod's container, since CRI has a container for each.
func (r *Runtime) listCRI(ctx context.Context, patterns Patterns) (all []Workload, err error) {
	reply, err := r.call(ctx, criService+"ListContainers", nil)
	if err != nil {
		return nil, err
	}
	containers := reply.children(1)
	slices.SortFunc(containers, func(a, b message) int { return cmp.Compare(b.Uint(7), a.Uint(7)) }) // newest first
	runs := map[string][]message{}
	for _, c := range containers {
		name := path.Join(c.entry(8, "io.kubernetes.pod.namespace"), c.entry(8, "io.kubernetes.pod.name"), c.child(3).Text(1))
		if patterns.Match(name) {
			runs[name] = append(runs[name], c)
		}
	}
	for name, runs := range runs {
		w, err := r.readCRI(ctx, name, runs)
		if err == nil {
			all = append(all, w)
		} else if !hasCode(err, grpc.NotFound) { // it was removed just now
			return nil, err
		}
	}
	return all, nil
}

func (r *Runtime) readCRI(ctx context.Context, name string, runs []message) (Workload, error) {
	ask := func(method string, run message) (message, error) {
		reply, err := r.call(ctx, criService+method, grpc.AppendText(nil, 1, run.Text(1)))
		return reply.child(1), err
	}
	status, err := ask("ContainerStatus", runs[0])
	if err != nil {
		return Workload{}, err
	}
	w := Workload{Name: name, State: topics.StateStarting, Image: status.child(8).Text(1), Restarts: new(int64(uint32(status.child(2).Uint(2))))}
	if status.Uint(3) == criExited {
		w.Exits = []Exit{criExit(status)}
		w.State = exited(w.Exits[0])
		return w, nil
	}
	// The kubelet keeps the run before, but may remove it, or stop the current run, at any time. A failed call then loses only the exit or the usage.
	if len(runs) > 1 && runs[1].Uint(6) == criExited {
		if before, err := ask("ContainerStatus", runs[1]); err == nil {
			w.Exits = []Exit{criExit(before)}
		}
	}
	if status.Uint(3) == criRunning {
		w.State = topics.StateRunning
		stats, _ := ask("ContainerStats", runs[0])
		w.CPUTime, w.MemoryBytes = cpuTime(stats.child(2).child(2).Uint(1)), workingSet(stats.child(3).child(2).Uint(1), 0)
	}
	return w, nil
}

func criExit(status message) Exit {
	return containerExit(time.Unix(0, int64(status.Uint(6))), int64(int32(status.Uint(7))), status.Text(10) == "OOMKilled")
}
