package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

const (
	maxReplyBytes = 4 << 20

	errGone Problem = "HTTP status 404"
)

// get makes one request in Docker's protocol, which Podman serves too.
func (r *Runtime) get(ctx context.Context, path string, decode func(*json.Decoder) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", r.Socket)
		},
	}
	response, err := transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			err = problemf("HTTP status %d", response.StatusCode)
		} else if err = decode(json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes))); err != nil {
			err = fmt.Errorf("%w: %w", Problem("the reply is not JSON of at most 4 MiB"), err)
		}
	}
	if err != nil {
		return fmt.Errorf("GET %s: %w", request.URL.Path, err)
	}
	return nil
}

func into[T any](reply *T) func(*json.Decoder) error {
	return func(d *json.Decoder) error { return d.Decode(reply) }
}

func (r *Runtime) dockerInfo(ctx context.Context) (runtimeInfo, error) {
	var reply struct {
		Version    string
		Components []struct{ Name string }
	}
	if err := r.get(ctx, "/version", into(&reply)); err != nil {
		return runtimeInfo{}, err
	}
	name := "docker"
	for _, component := range reply.Components {
		if strings.HasPrefix(component.Name, "Podman") {
			name = "podman"
		}
	}
	version, err := versionURL(name, reply.Version)
	return runtimeInfo{version: version}, err
}

func (r *Runtime) listDocker(ctx context.Context, patterns Patterns) (all []Workload, err error) {
	var listed []struct {
		ID    string
		Names []string
	}
	if err := r.get(ctx, "/containers/json?all=true", into(&listed)); err != nil {
		return nil, err
	}
	exits := map[string]pastExit{}
	for _, c := range listed {
		// The other names are those of links, as in /web/db.
		own := slices.IndexFunc(c.Names, func(name string) bool { return strings.LastIndex(name, "/") <= 0 })
		if own < 0 || !patterns.Match(strings.TrimPrefix(c.Names[own], "/")) {
			continue
		}
		w, exit, err := r.readDocker(ctx, c.ID)
		if errors.Is(err, errGone) {
			continue
		} else if err != nil {
			return nil, err
		}
		all, exits[c.ID] = append(all, w), exit
	}
	r.exits = exits
	return all, nil
}

// pastExit is a container's last exit. If known is false, only its Time is set.
type pastExit struct {
	Exit
	known bool
}

func (r *Runtime) readDocker(ctx context.Context, id string) (Workload, pastExit, error) {
	var c struct {
		Name         string
		RestartCount uint32
		Config       struct{ Image string }
		State        struct {
			Status     string
			ExitCode   int64
			OOMKilled  bool
			FinishedAt time.Time
		}
	}
	path := "/containers/" + url.PathEscape(id)
	if err := r.get(ctx, path+"/json", into(&c)); err != nil {
		return Workload{}, pastExit{}, err
	}
	w := Workload{Name: strings.TrimPrefix(c.Name, "/"), Image: c.Config.Image, Restarts: new(int64(c.RestartCount))}
	exit := pastExit{containerExit(c.State.FinishedAt, c.State.ExitCode, c.State.OOMKilled), c.State.FinishedAt.Unix() > 0}
	switch c.State.Status {
	case "restarting":
		w.State = topics.StateRestarting
	case "running", "stopping":
		w.State, exit = topics.StateRunning, r.earlierExit(ctx, id, exit.Time)
	case "paused":
		w.State, exit = topics.StatePaused, r.earlierExit(ctx, id, exit.Time)
	case "initialized":
		w.State, exit = topics.StateStarting, r.earlierExit(ctx, id, exit.Time)
	default:
		w.State = exited(exit.Exit)
	}
	if exit.known {
		w.Exits = []Exit{exit.Exit}
	}
	if w.State == topics.StateRunning {
		w.CPUTime, w.MemoryBytes = r.dockerUsage(ctx, path)
	}
	return w, exit, nil
}

func (r *Runtime) dockerUsage(ctx context.Context, path string) (cpu *time.Duration, memoryBytes *int64) {
	var stats struct {
		CPU struct {
			Usage struct {
				Total uint64 `json:"total_usage"`
			} `json:"cpu_usage"`
		} `json:"cpu_stats"`
		Memory struct {
			Usage uint64
			Stats map[string]uint64
		} `json:"memory_stats"`
	}
	_ = r.get(ctx, path+"/stats?stream=false&one-shot=true", into(&stats)) // it may have ended, or have no control group
	inactive := cmp.Or(stats.Memory.Stats["total_inactive_file"], stats.Memory.Stats["inactive_file"])
	return cpuTime(stats.CPU.Usage.Total), workingSet(stats.Memory.Usage, inactive)
}

// earlierExit finds how the run before this one ended. A container keeps only the time of that, so the rest comes from the runtime's events.
func (r *Runtime) earlierExit(ctx context.Context, id string, at time.Time) pastExit {
	if before := r.exits[id]; at.Unix() <= 0 || before.Time.Equal(at) {
		return before
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	filters, _ := json.Marshal(map[string][]string{"container": {id}})
	query := url.Values{"filters": {string(filters)}, "since": {strconv.FormatInt(at.Unix()-2, 10)}}
	// Docker sends new events until the time that is given, and Podman unless it is told not to stream.
	query.Set("until", fmt.Sprintf("%.3f", float64(time.Now().UnixMilli())/1000))
	query.Set("stream", "false")
	exit, oomKilled := pastExit{Exit: Exit{Time: at}}, false
	_ = r.get(ctx, "/events?"+query.Encode(), func(d *json.Decoder) error { // only the latest events are kept
		for {
			var event struct {
				Action string
				Actor  struct{ Attributes map[string]string }
			}
			if err := d.Decode(&event); err != nil {
				return err
			}
			switch code, err := strconv.ParseInt(cmp.Or(event.Actor.Attributes["exitCode"], event.Actor.Attributes["containerExitCode"]), 10, 32); {
			case event.Action == "oom":
				oomKilled = true
			case (event.Action == "die" || event.Action == "died") && err == nil:
				exit, oomKilled = pastExit{containerExit(at, code, oomKilled), true}, false
			}
		}
	})
	return exit
}
