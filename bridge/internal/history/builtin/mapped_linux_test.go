package builtin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// residentMappings counts the mapped files under dir that have a page in memory.
func residentMappings(t *testing.T, dir string) (count int) {
	t.Helper()
	smaps, err := os.ReadFile("/proc/self/smaps")
	check(t, err)
	for _, mapping := range strings.Split(string(smaps), dir)[1:] {
		if _, size, _ := strings.Cut(mapping, "\nRss:"); strings.Fields(size)[0] != "0" {
			count++
		}
	}
	return count
}

func TestPagesThatWereGivenBackAreReadAgain(t *testing.T) {
	t.Parallel()
	r := open(t, Options{})
	r.store(samples("a", 1, 500)...)
	r.maintain()
	r.expect("a", 500, 1)
	block := r.db.Blocks()[0].Dir()
	if residentMappings(t, block) == 0 {
		t.Fatal("a query has mapped nothing")
	}
	var chosen []string
	pageOut(r.tsdbPath(), func(path string) bool {
		if !isHeadChunks(path) {
			chosen = append(chosen, filepath.Base(path))
		}
		return true
	})
	// What the kernel then keeps depends on the file system.
	if len(chosen) != 2 {
		t.Errorf("found %q, want the block's index and chunks", chosen)
	}
	r.expect("a", 500, 1)
}
