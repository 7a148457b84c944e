package localapi

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

const (
	maxWait = time.Hour
	// maxReaders bounds the requests for assignments that wait or are being answered. They share one copy of the manifests.
	maxReaders = 256
	// fetchTimeout is how long an answer waits for [Device.Fetched] to store its note. If a
	// crash loses the note, the program's next report counts for the version that it read before.
	fetchTimeout = 250 * time.Millisecond
)

var errNotModified = errors.New("not modified")

// view is what a request sees of the assignments.
type view struct {
	// object is zero for the list.
	object topics.ObjectRef
	shown  []topics.Assignment
	absent bool
}

// body returns the object, or a List in the shape that kubectl prints, and that kubectl apply reads.
func (v view) body() [][]byte {
	if v.object != (topics.ObjectRef{}) {
		return [][]byte{v.shown[0].Manifest}
	}
	parts, comma := [][]byte{[]byte(`{"apiVersion":"v1","kind":"List","items":[`)}, []byte(",")
	for i, assignment := range v.shown {
		if i > 0 {
			parts = append(parts, comma)
		}
		parts = append(parts, assignment.Manifest)
	}
	return append(parts, []byte("]}"))
}

// etagCache holds the ETags of the present assignments, so that a change is hashed once for all who wait.
type etagCache struct {
	mu       sync.Mutex
	version  <-chan struct{}
	byObject map[topics.ObjectRef]string
}

// of returns the view's ETag. The channel that came with the assignments serves as their version.
func (t *etagCache) of(v view, version <-chan struct{}) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.version != version {
		t.version, t.byObject = version, map[topics.ObjectRef]string{}
	}
	if t.byObject[v.object] == "" {
		hash := sha256.New()
		for _, part := range v.body() {
			hash.Write(part)
		}
		t.byObject[v.object] = hex.EncodeToString(hash.Sum(nil)[:8])
	}
	return t.byObject[v.object]
}

func (a *api) listAssignments(w http.ResponseWriter, r *http.Request) (any, error) {
	return nil, a.await(w, r, func(assignments []topics.Assignment, loaded bool) (view, error) {
		return view{shown: assignments, absent: !loaded}, nil
	})
}

func (a *api) getAssignment(w http.ResponseWriter, r *http.Request) (any, error) {
	ref, err := objectInPath(r)
	if err != nil {
		return nil, err
	}
	return nil, a.await(w, r, func(assignments []topics.Assignment, _ bool) (view, error) {
		// The assignment that is awaited may be the first to reveal the kind's group.
		full, _, err := a.resolveKind(ref, assignments)
		assignment, found := find(assignments, full)
		return view{full, []topics.Assignment{assignment}, !found}, err
	})
}

// await answers once the view differs from what the client holds: the version in If-None-Match, or nothing.
func (a *api) await(w http.ResponseWriter, r *http.Request, viewOf func(all []topics.Assignment, loaded bool) (view, error)) error {
	wait, waitErr := waitParameter(r)
	source, sourceErr := sourceParameter(r)
	if err := cmp.Or(checkQuery(r, "source", "wait"), waitErr, sourceErr); err != nil {
		return err
	}
	defer a.readers.Add(-1)
	if a.readers.Add(1) > maxReaders {
		// Not 429: programs that wait know to ask again after a 503.
		w.Header().Set("Connection", "close")
		return refuse(http.StatusServiceUnavailable, "%d requests for assignments are open, which is the limit: wait on the list with one, in place of one for each object", maxReaders)
	}
	setDeadline := func(after time.Duration) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(after)) // fails only where there is no deadline
	}
	setDeadline(wait + writeTimeout)
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	ifNoneMatch := strings.TrimSpace(r.Header.Get("If-None-Match"))
	for expired, waiting := wait == 0, false; ; {
		loaded := a.device.Loaded()
		assignments, changed := a.device.Assignments()
		if loaded != a.device.Loaded() {
			continue
		}
		v, err := viewOf(assignments, loaded)
		switch {
		case err != nil:
			return err
		case v.absent && !loaded && expired:
			// A program takes a 404, or a list that lacks its object, for an order to stop.
			return fmt.Errorf("assignments: %w", uplink.ErrUnread)
		case v.absent && loaded && (ifNoneMatch != "" || expired):
			return notAssigned(v.object.Kind, assignments)
		case !v.absent:
			tag := a.etags.of(v, changed)
			// Contains also matches within a list of tags, and a tag whose quotes a shell has removed.
			current := strings.Contains(ifNoneMatch, tag)
			if !current && ifNoneMatch != "*" {
				a.recordFetch(source, v)
				setDeadline(writeTimeout) // a client that does not read keeps these manifests in memory
				w.Header().Set("ETag", `"`+tag+`"`)
				writeParts(w, http.StatusOK, v.body()...)
				return nil
			}
			// Only waiting with the current ETag keeps a report fresh. A program that crashes at each start fetches too, but never gets to wait.
			if current && !waiting {
				waiting = true
				a.recordFetch(source, v)
				defer a.device.Waiting(source, v.object)()
			}
			if expired {
				w.Header().Set("ETag", `"`+tag+`"`)
				return errNotModified
			}
		}
		select {
		case <-changed:
		case <-timeout.C:
			expired = true
		case <-r.Context().Done():
			return refuse(http.StatusServiceUnavailable, "the agent is stopping: ask again")
		}
	}
}

func (a *api) recordFetch(source string, v view) {
	select {
	case <-a.device.Fetched(source, v.shown...):
	case <-time.After(fetchTimeout):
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
