package console

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/outvane/outvane/bridge/internal/history/builtin"
)

// An apiError has the status and the type that Prometheus gives such an error.
type apiError struct {
	status  int
	kind    string
	message string
}

func (e *apiError) Error() string { return e.message }

func badParameter(name, format string, args ...any) error {
	return &apiError{http.StatusBadRequest, "bad_data", fmt.Sprintf("invalid parameter %q: ", name) + fmt.Sprintf(format, args...)}
}

func classify(err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	_, timedOut := errors.AsType[promql.ErrQueryTimeout](err)
	_, closed := errors.AsType[builtin.UnavailableError](err)
	switch {
	case timedOut || errors.Is(err, context.DeadlineExceeded):
		return &apiError{http.StatusServiceUnavailable, "timeout", err.Error()}
	case closed || errors.Is(err, builtin.ErrBackupRunning):
		return &apiError{http.StatusServiceUnavailable, "unavailable", err.Error()}
	}
	return &apiError{http.StatusUnprocessableEntity, "execution", err.Error()}
}

func writeError(w http.ResponseWriter, err *apiError) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(err.status)
	_ = json.NewEncoder(w).Encode(map[string]string{"status": "error", "errorType": err.kind, "error": err.message})
}

// envelope holds the fields of a response other than its data.
type envelope struct {
	Status   string   `json:"status"`
	Warnings []string `json:"warnings,omitempty"`
	Infos    []string `json:"infos,omitempty"`
}

func writeJSON[T any](w http.ResponseWriter, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = deadlineWriter{w}.Write(append(text, '\n')) // only the client can fail it
	return nil
}

func writeData[T any](w http.ResponseWriter, data T, warnings ...string) error {
	return writeJSON(w, struct {
		envelope
		Data T `json:"data"`
	}{envelope{Status: "success", Warnings: warnings}, data})
}

// writeResult encodes one series at a time, since the whole JSON would take more memory than the points do.
func writeResult[T any](w http.ResponseWriter, n envelope, kind string, result []T) error {
	head, err := json.Marshal(n)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	out := bufio.NewWriterSize(deadlineWriter{w}, 32<<10)
	fmt.Fprintf(out, `%s,"data":{"resultType":%q,"result":[`, head[:len(head)-1], kind)
	for i, item := range result {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		text, err := json.Marshal(item)
		if err == nil {
			_, err = out.Write(text)
		}
		if err != nil {
			panic(http.ErrAbortHandler) // so that no client mistakes a truncated response for a complete one
		}
	}
	fmt.Fprintln(out, "]}}")
	_ = out.Flush()
	return nil
}

// deadlineWriter sets a deadline on each write. A client that stops reading would otherwise hold a query slot for ever.
type deadlineWriter struct{ w http.ResponseWriter }

func (p deadlineWriter) Write(data []byte) (int, error) {
	control := http.NewResponseController(p.w)
	_ = control.SetWriteDeadline(time.Now().Add(clientTimeout))
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	return p.w.Write(data)
}

// orEmpty makes a missing list [] in JSON, and not null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
