package localapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

const maxWait = time.Hour

var errNotModified = errors.New("not modified")

// list is the shape that kubectl prints, and that kubectl apply reads.
type list struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Items      []json.RawMessage `json:"items"`
}

// view is what a request sees of the assignments.
type view struct {
	// object is zero for the list.
	object topics.ObjectRef
	shown  []topics.Assignment
	// body is nil for an absent object.
	body json.RawMessage
}

func (a *api) listAssignments(w http.ResponseWriter, r *http.Request) (any, error) {
	return a.await(w, r, func(assignments []topics.Assignment) (view, error) {
		all := list{"v1", "List", make([]json.RawMessage, len(assignments))}
		for i, assignment := range assignments {
			all.Items[i] = assignment.Manifest
		}
		body, err := marshal(all)
		return view{shown: assignments, body: body}, err
	})
}

func (a *api) getAssignment(w http.ResponseWriter, r *http.Request) (any, error) {
	ref, err := objectInPath(r)
	if err != nil {
		return nil, err
	}
	return a.await(w, r, func(assignments []topics.Assignment) (view, error) {
		// The assignment that is awaited may be the one that tells the kind's group.
		full, _, err := a.resolveKind(ref, assignments)
		assignment, _ := find(assignments, full)
		return view{full, []topics.Assignment{assignment}, assignment.Manifest}, err
	})
}

// await answers once the view differs from what the client holds: the version in If-None-Match, or nothing.
func (a *api) await(w http.ResponseWriter, r *http.Request, look func([]topics.Assignment) (view, error)) (any, error) {
	wait, waitErr := waitParameter(r)
	source, sourceErr := sourceParameter(r)
	if err := cmp.Or(checkQuery(r, "source", "wait"), waitErr, sourceErr); err != nil {
		return nil, err
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(wait + writeTimeout)) // fails only where there is no deadline
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	held := strings.TrimSpace(r.Header.Get("If-None-Match"))
	for expired, waiting := wait == 0, false; ; {
		assignments, changed := a.device.Assignments()
		v, err := look(assignments)
		tag := fmt.Sprintf("%016x", uint64(topics.DigestOf(v.body)))
		// Contains also takes a list of tags, and one whose quotes a shell ate.
		current := strings.Contains(held, tag)
		switch {
		case err != nil:
			return nil, err
		case v.body == nil && (held != "" || expired):
			return nil, notAssigned(v.object.Kind, assignments)
		case v.body == nil:
		case !current && held != "*":
			a.device.Fetched(source, v.shown...)
			w.Header().Set("ETag", `"`+tag+`"`)
			return v.body, nil
		default:
			// Only this renews a report. A program that crashes at each start fetches too, but never gets to wait.
			if current && !waiting {
				waiting = true
				a.device.Fetched(source, v.shown...)
				defer a.device.Waiting(source, v.object)()
			}
			if expired {
				w.Header().Set("ETag", `"`+tag+`"`)
				return nil, errNotModified
			}
		}
		select {
		case <-changed:
		case <-timeout.C:
			expired = true
		case <-r.Context().Done():
			return nil, refuse(http.StatusServiceUnavailable, "the agent is stopping: ask again")
		}
	}
}

func notAssigned(kind string, assignments []topics.Assignment) error {
	if !hasRule(kind, assignments) {
		return refuse(http.StatusNotFound, "object: is not assigned to this device; %s", noRule(kind))
	}
	return refuse(http.StatusNotFound, "object: is not assigned to this device; GET /v1/assignments lists those that are")
}

func waitParameter(r *http.Request) (time.Duration, error) {
	text, given := parameter(r, "wait")
	if !given {
		return 0, nil
	}
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 || wait > maxWait {
		return 0, invalid("wait: use a duration of at most 1h, as in 30s")
	}
	return wait, nil
}
