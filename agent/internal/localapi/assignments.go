package localapi

import (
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

func (a *api) listAssignments(w http.ResponseWriter, r *http.Request) (any, error) {
	return a.await(w, r, func(assignments []topics.Assignment) (json.RawMessage, error) {
		all := list{"v1", "List", make([]json.RawMessage, len(assignments))}
		for i, assignment := range assignments {
			all.Items[i] = assignment.Manifest
		}
		return marshal(all)
	})
}

func (a *api) getAssignment(w http.ResponseWriter, r *http.Request) (any, error) {
	ref, err := objectInPath(r)
	if err != nil {
		return nil, err
	}
	return a.await(w, r, func(assignments []topics.Assignment) (json.RawMessage, error) {
		// The assignment that is awaited may be the one that tells the kind's group.
		full, _, err := a.resolveKind(ref, assignments)
		assignment, _ := find(assignments, full)
		return assignment.Manifest, err
	})
}

// await answers once the view, which is nil for an absent object, differs from
// what the client holds: the version in If-None-Match, or nothing.
func (a *api) await(w http.ResponseWriter, r *http.Request, view func([]topics.Assignment) (json.RawMessage, error)) (any, error) {
	wait, err := waitParameter(r)
	if err != nil {
		return nil, err
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(wait + writeTimeout)) // fails only where there is no deadline
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	held := strings.TrimSpace(r.Header.Get("If-None-Match"))
	for expired := wait == 0; ; {
		assignments, changed := a.device.Assignments()
		body, err := view(assignments)
		switch {
		case err != nil:
			return nil, err
		case body == nil && (held != "" || expired):
			return nil, refuse(http.StatusNotFound, "object: is not assigned to this device; GET /v1/assignments lists those that are")
		case body != nil:
			tag := fmt.Sprintf("%016x", uint64(topics.DigestOf(body)))
			// Contains also takes a list of tags, and one whose quotes a shell ate.
			if same := held == "*" || strings.Contains(held, tag); !same || expired {
				w.Header().Set("ETag", `"`+tag+`"`)
				if same {
					return nil, errNotModified
				}
				return body, nil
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

func waitParameter(r *http.Request) (time.Duration, error) {
	text, given, err := parameter(r, "wait")
	if err != nil || !given {
		return 0, err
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
