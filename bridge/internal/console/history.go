package console

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/outvane/outvane/bridge/internal/history/builtin"
)

// With these and the store's own limits, queries take a bounded share of the bridge's memory.
const (
	maxRunning = 2
	maxWaiting = 100
)

// History is what the routes of [Server.ServeHistory] read from.
type History struct {
	// Store is nil if the bridge has none, and Missing then says why.
	Store   *builtin.Store
	Missing string
	// Caveats, if set, returns the warnings that every answer carries.
	Caveats func() []string
}

type historyAPI struct {
	History
	parser parser.Parser
	// These are semaphores: running counts the queries that run, and entered also counts those that wait.
	running, entered chan struct{}
}

// A handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

// ServeHistory adds Prometheus's query API, the list of events and the backup.
func (s *Server) ServeHistory(h History) {
	a := &historyAPI{History: h, parser: parser.NewParser(parser.Options{})}
	a.running, a.entered = make(chan struct{}, maxRunning), make(chan struct{}, maxRunning+maxWaiting)
	for path, handle := range map[string]handler{
		"query":               a.limited(a.query),
		"query_range":         a.limited(a.queryRange),
		"labels":              a.limited(a.labelNames),
		"label/{name}/values": a.limited(a.labelValues),
		"series":              a.limited(a.series),
		"metadata":            metadata,
		"format_query":        a.formatQuery,
		"query_exemplars":     noExemplars,
		"status/buildinfo":    buildInfo,
	} {
		s.Handle("GET /api/v1/"+path, a.serve(handle))
		s.Handle("POST /api/v1/"+path, a.serve(handle))
	}
	s.Handle("GET /v1/events", a.serve(a.limited(a.events)))
	s.Handle("POST /v1/backup", a.serve(a.backup))
	s.Handle("/api/v1/", a.serve(func(http.ResponseWriter, *http.Request) error {
		return &apiError{http.StatusNotFound, "not_found", "the bridge serves only the queries of Prometheus's API, by GET or POST"}
	}))
}

func (a *historyAPI) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now().Add(clientTimeout))
		err := r.ParseForm()
		_ = control.SetReadDeadline(time.Time{})
		switch {
		case a.Store == nil:
			err = &apiError{http.StatusNotImplemented, "unavailable", a.Missing}
		case err != nil:
			err = &apiError{http.StatusBadRequest, "bad_data", "cannot read the parameters: " + err.Error()}
		default:
			err = handle(w, r)
		}
		if err != nil {
			writeError(w, classify(err))
		}
	}
}

// limited queues a query while maxRunning others run. The wait counts towards its timeout.
func (a *historyAPI) limited(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		timeout, err := durationParameter(r, "timeout", builtin.QueryTimeout)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(r.Context(), min(timeout, builtin.QueryTimeout))
		defer cancel()
		select {
		case a.entered <- struct{}{}:
			defer func() { <-a.entered }()
		default:
			return &apiError{http.StatusTooManyRequests, "unavailable", "too many queries are waiting: try again"}
		}
		select {
		case a.running <- struct{}{}:
			defer func() { <-a.running }()
		case <-ctx.Done():
			return errQueueTimeout
		}
		return handle(w, r.WithContext(ctx))
	}
}

var errQueueTimeout = &apiError{http.StatusServiceUnavailable, "timeout", "the query timed out while it waited for others"}

func (a *historyAPI) caveats() []string {
	if a.Caveats == nil {
		return nil
	}
	return a.Caveats()
}
