// Package localapi is the HTTP API through which programs on a device report
// on Kubernetes objects, read their assignments and announce resources.
package localapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// Device is the agent, as the API sees it. No method waits for the network.
type Device interface {
	// Report stores what edit makes of the source's previous report, which is
	// zero if there is none, and lacks its counters. edit does not alter previous or call the Device.
	Report(object topics.ObjectRef, source string, edit func(previous topics.ReportBody) topics.ReportBody) error
	// Patch is like Report, but merge gets only what has not expired of the previous report.
	// The parameter metrics names the metrics that the patch sets.
	Patch(object topics.ObjectRef, source string, metrics []string, merge func(previous topics.ReportBody) (topics.ReportBody, error)) error
	// ReportOf returns the source's report as its program left it.
	ReportOf(object topics.ObjectRef, source string) (body topics.ReportBody, expired bool, err error)
	// EachReported calls visit with the object of each report, in no order. visit does not call the Device.
	EachReported(visit func(topics.ObjectRef))
	// Withdraw removes a report. It is no error if there is none.
	Withdraw(object topics.ObjectRef, source string) error
	// Assignments returns the assigned objects, and a channel that is closed when they next change.
	Assignments() (sorted []topics.Assignment, changed <-chan struct{})
	// Loaded is false while there may be more assignments, on a disk that cannot be read. When it turns true, the channel from Assignments is closed.
	Loaded() bool
	// Fetched notes that a source is about to be handed these objects.
	Fetched(source string, objects ...topics.Assignment) (stored <-chan struct{})
	// FetchedPredecessor reports whether what the source last read is an earlier object of this name.
	FetchedPredecessor(object topics.ObjectRef, source string) bool
	// Waiting keeps the source's report on the object fresh until done is called. A zero object stands for all.
	Waiting(source string, object topics.ObjectRef) (done func())
	// Announce adds or changes an extended resource.
	Announce(name string, quantity int64, health string) error
	// Retract removes an extended resource. It is no error if there is none.
	Retract(name string) error
	Status() uplink.Status
}

// Options are the API's limits. Zero means the default in package topics.
type Options struct {
	MaxReportBytes int
	MaxReportDepth int
}

type api struct {
	device Device
	Options
	readers atomic.Int32 // requests for assignments that are open
	etags   etagCache
}

// An endpoint returns the value to send as JSON, or an error. If both are nil, it has written the response itself.
type endpoint func(http.ResponseWriter, *http.Request) (reply any, err error)

// methods are the endpoints of one path.
type methods map[string]endpoint

// Handler serves the API for d.
func Handler(d Device, o Options) http.Handler {
	a := &api{device: d, Options: Options{cmp.Or(o.MaxReportBytes, topics.MaxReportBytes), cmp.Or(o.MaxReportDepth, topics.MaxReportDepth)}}
	mux := http.NewServeMux()
	mux.Handle("/v1/reports/{kind}/{namespace}/{name}", methods{"GET": a.getReport, "PUT": a.putReport, "PATCH": a.patchReport, "DELETE": a.deleteReport})
	mux.Handle("/v1/assignments", methods{"GET": a.listAssignments})
	mux.Handle("/v1/assignments/{kind}/{namespace}/{name}", methods{"GET": a.getAssignment})
	mux.Handle("/v1/resources/{domain}/{name}", methods{"PUT": a.putResource, "DELETE": a.deleteResource})
	mux.Handle("/v1/resources/{name}", methods{"PUT": a.putResource, "DELETE": a.deleteResource})
	mux.Handle("/v1/status", methods{"GET": a.getStatus})
	mux.Handle("/sedna/workers/{worker}/info", methods{"POST": a.postWorkerInfo})
	mux.HandleFunc("/", noRoute)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The mux would redirect, which curl takes for success. An unset shell variable is the usual cause.
		if path.Clean(r.URL.Path) != r.URL.Path {
			writeError(w, refuse(http.StatusNotFound, "path: %.200q has an empty part; _ stands for no namespace", r.URL.Path))
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func noRoute(w http.ResponseWriter, r *http.Request) {
	writeError(w, refuse(http.StatusNotFound, "path: %.200q is no route: use /v1/reports/KIND/NAMESPACE/NAME, "+
		"/v1/assignments[/KIND/NAMESPACE/NAME], /v1/resources/DOMAIN/NAME, /v1/status or /sedna/workers/NAME/info", r.URL.Path))
}

func (m methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serve, ok := m[r.Method]
	if !ok {
		allowed := slices.Sorted(maps.Keys(m))
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		writeError(w, refuse(http.StatusMethodNotAllowed, "method: use %s here", strings.Join(allowed, " or ")))
		return
	}
	switch reply, err := serve(w, r); {
	case errors.Is(err, errNotModified):
		w.WriteHeader(http.StatusNotModified)
	case err != nil:
		writeError(w, err)
	case reply != nil:
		writeJSON(w, http.StatusOK, reply)
	}
}

func (a *api) getStatus(http.ResponseWriter, *http.Request) (any, error) {
	return a.device.Status(), nil
}

// checkQuery refuses every query parameter but the known ones.
func checkQuery(r *http.Request, known ...string) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return invalid("query: %v", err)
	}
	for key, values := range query {
		if !slices.Contains(known, key) || len(values) > 1 {
			return invalid("query: %.80q is unknown or repeated: this route takes only %s, once", key, strings.Join(known, " and "))
		}
	}
	return nil
}

func parameter(r *http.Request, name string) (value string, given bool) {
	query := r.URL.Query()
	return query.Get(name), query.Has(name)
}

func sourceParameter(r *http.Request) (string, error) {
	source, given := parameter(r, "source")
	if !given {
		return topics.DefaultSource, nil
	}
	if err := input.CheckSource(source); err != nil {
		return "", invalid("source: %v", err)
	}
	return source, nil
}

// A refusal is an error with its HTTP status.
type refusal struct {
	code int
	text string
}

func (r *refusal) Error() string { return r.text }

func refuse(code int, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse(http.StatusBadRequest, format, args...) }

func writeError(w http.ResponseWriter, err error) {
	code := http.StatusInternalServerError
	switch r, ok := errors.AsType[*refusal](err); {
	case ok:
		code = r.code
	case errors.Is(err, uplink.ErrReserved):
		code = http.StatusForbidden
	case errors.Is(err, uplink.ErrNoReport):
		code = http.StatusNotFound
	case errors.Is(err, uplink.ErrTooLarge):
		code = http.StatusRequestEntityTooLarge
	case errors.Is(err, uplink.ErrTooMany):
		code = http.StatusConflict
	case errors.Is(err, uplink.ErrNotDurable):
		code = http.StatusInsufficientStorage
	case errors.Is(err, uplink.ErrUnread):
		code = http.StatusServiceUnavailable
	}
	if code == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "5")
	}
	writeJSON(w, code, map[string]string{"error": err.Error()})
}

func writeJSON(w http.ResponseWriter, code int, reply any) {
	body, err := marshal(reply)
	if err != nil {
		writeError(w, err)
		return
	}
	writeParts(w, code, body)
}

// writeParts sends JSON without copying it.
func writeParts(w http.ResponseWriter, code int, parts ...[]byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	for _, part := range append(parts, []byte("\n")) {
		_, _ = w.Write(part) // a client that left needs no answer
	}
}

// marshal leaves <, > and & as they were typed.
func marshal(value any) (json.RawMessage, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return json.RawMessage(strings.TrimSuffix(text.String(), "\n")), err
}
