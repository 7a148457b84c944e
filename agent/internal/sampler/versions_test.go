package sampler

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFilesAreReadAgainOnlyAfterAChange(t *testing.T) {
	t.Chdir(t.TempDir())
	var versions fileVersions
	for _, step := range []struct {
		name   string
		change func() error
	}{
		{"missing", func() error { return nil }},
		{"made", func() error { return os.WriteFile("cert", []byte("1"), 0o600) }},
		{"written over", func() error { return os.WriteFile("cert", []byte("22"), 0o600) }},
		{"replaced by a link", func() error {
			other := filepath.Join(t.TempDir(), "other")
			must(t, os.WriteFile(other, []byte("33"), 0o600))
			must(t, os.Symlink(other, "link"))
			return os.Rename("link", "cert")
		}},
		{"removed", func() error { return os.Remove("cert") }},
	} {
		must(t, step.change())
		for look, want := range []bool{true, true, false, false} {
			if versions.mayDiffer("", "cert") != want {
				t.Errorf("%s: at look %d, mayDiffer is not %t", step.name, look, want)
			}
		}
	}
}
