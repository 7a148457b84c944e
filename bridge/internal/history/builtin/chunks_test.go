package builtin

import (
	"errors"
	"testing"
)

func TestFullChunksLeaveMemoryOnlyWhileTheDiskWorks(t *testing.T) {
	t.Parallel()
	for _, failure := range []error{nil, errors.New("input/output error")} {
		r := open(t, Options{})
		r.store(samples("a", 25, 15)...) // in two ranges, and so in two chunks
		if failure != nil {
			r.db.fail(failure)
		}
		r.writeFullChunks(t.Context())
		if written := dirBytes(r.tsdbPath(headChunks)) > 0; written != (failure == nil) {
			t.Errorf("after the failure %v, chunks are written: %v", failure, written)
		}
		r.expect("a", 25, 15)
	}
}
