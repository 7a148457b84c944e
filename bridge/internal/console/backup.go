package console

import (
	"io"
	"net/http"
)

func (a *historyAPI) backup(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/x-tar")
	out := &trackingWriter{Writer: deadlineWriter{w}}
	err := a.Store.Backup(r.Context(), out)
	if err != nil && out.used {
		panic(http.ErrAbortHandler) // so that no client mistakes a truncated backup for a complete one
	}
	return err
}

type trackingWriter struct {
	io.Writer
	used bool
}

func (n *trackingWriter) Write(data []byte) (int, error) {
	n.used = true
	return n.Writer.Write(data)
}
