package promises

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var release = flag.Bool("release", false, "add this checkout's names to testdata/surface, as the command record does")

// A surface is a set of lines, each of which is something that a user may rely on.
type surface []string

func (s *surface) add(words ...string) { *s = append(*s, strings.Join(words, " ")) }

// without returns the lines that other lacks, sorted.
func (s surface) without(other surface) surface {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(s))), func(line string) bool { return slices.Contains(other, line) })
}

// testdata/surface lists what releases have shown. A name that no release had is free to change.
func TestSurface(t *testing.T) {
	for name, find := range map[string]func(*testing.T) surface{
		"commands": commands, "config": configKeys, "crds": crdFields, "flags": flags, "helm": helmValues,
		"labels": labels, "metrics": metrics, "payloads": payloads, "routes": routes, "topics": topicNames, "variables": variables,
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("testdata", "surface", name+".txt")
			if gone := missing(t, path, find(t), *release); len(gone) > 0 {
				t.Errorf("a release had these (%s), and they are gone or changed:\n%s", path, strings.Join(gone, "\n"))
			}
		})
	}
}

// missing returns the lines of the file that were not found. With record, it first adds the found ones to the file.
func missing(t *testing.T, path string, found surface, record bool) surface {
	released := surface(strings.FieldsFunc(string(read(t, path)), func(r rune) bool { return r == '\n' || r == '\r' }))
	if record {
		released = append(released, found...).without(nil)
		must(t, os.WriteFile(path, []byte(strings.Join(released, "\n")+"\n"), 0o644))
	}
	return released.without(found)
}

func TestOnlyAReleasesNamesMustStay(t *testing.T) {
	path := filepath.Join(t.TempDir(), "surface.txt")
	must(t, os.WriteFile(path, []byte("kept\nold\n"), 0o644))
	equal(t, "with a new name", missing(t, path, surface{"kept", "new", "old"}, false), surface{})
	equal(t, "with that name changed", missing(t, path, surface{"kept", "newer", "old"}, false), surface{})
	equal(t, "with a released name gone", missing(t, path, surface{"kept", "newer"}, true), surface{"old"})
	equal(t, "the file after a release", string(read(t, path)), "kept\nnewer\nold\n")
}
