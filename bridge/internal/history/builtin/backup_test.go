package builtin

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestABackupHasAllThatWasAcked(t *testing.T) {
	restore := func(r *rig) *rig {
		var archive bytes.Buffer
		check(t, r.Backup(t.Context(), &archive))
		if _, err := os.Stat(filepath.Join(r.o.Dir, backupDir)); err == nil {
			t.Error("the backup left its files")
		}
		untar := exec.CommandContext(t.Context(), "tar", "-x")
		untar.Dir, untar.Stdin = t.TempDir(), &archive
		check(t, untar.Run())
		return open(t, Options{Dir: untar.Dir})
	}
	r := restore(open(t, Options{})) // an empty one
	r.store(samples("a", 2, 500)...)
	r.maintain()
	r.store(sample("a", 10), sample("a", 1), event("a", 3, "kept"))

	r = restore(r)
	r.store(samples("a", 5, 1, 0)...)
	r.expect("a", 500, 10, 5, 2, 1, 0)
	r.expectEvents(EventQuery{}, "kept")
	r.expectLog("damaged", 0)
}
