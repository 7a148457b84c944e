package promises

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var add = flag.Bool("add", false, "add what is new to testdata/surface; no line is ever removed")

// A surface is a set of lines, each of which is something that a user may rely on.
type surface []string

func (s *surface) add(words ...string) { *s = append(*s, strings.Join(words, " ")) }

// without returns the lines that other lacks, sorted.
func (s surface) without(other surface) surface {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(s))), func(line string) bool { return slices.Contains(other, line) })
}

func TestSurface(t *testing.T) {
	for name, find := range map[string]func(*testing.T) surface{
		"commands": commands, "config": configKeys, "crds": crdFields, "flags": flags, "go": goNames, "helm": helmValues,
		"labels": labels, "metrics": metrics, "payloads": payloads, "routes": routes, "topics": topicNames, "variables": variables,
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("testdata", "surface", name+".txt")
			gone, unrecorded := compare(t, path, find(t), *add)
			if len(gone) > 0 {
				t.Errorf("%s promises these, and they are gone or changed: bring them back\n%s", path, strings.Join(gone, "\n"))
			}
			if len(unrecorded) > 0 {
				t.Errorf("these are new: to promise them for good, run go test ./internal/dev/promises -run Surface -add\n%s", strings.Join(unrecorded, "\n"))
			}
		})
	}
}

func compare(t *testing.T, path string, found surface, record bool) (gone, unrecorded surface) {
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	promised := surface(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }))
	if record {
		promised = append(promised, found...).without(nil)
		must(t, os.WriteFile(path, []byte(strings.Join(promised, "\n")+"\n"), 0o644))
	}
	return promised.without(found), found.without(promised)
}

func TestRecordingNeverForgets(t *testing.T) {
	path := filepath.Join(t.TempDir(), "surface.txt")
	compare(t, path, surface{"old", "kept"}, true)
	gone, unrecorded := compare(t, path, surface{"kept", "new"}, false)
	equal(t, "before recording", []surface{gone, unrecorded}, []surface{{"old"}, {"new"}})
	gone, unrecorded = compare(t, path, surface{"kept", "new"}, true)
	equal(t, "after recording", []surface{gone, unrecorded}, []surface{{"old"}, {}})
	equal(t, "the file", string(read(t, path)), "kept\nnew\nold\n")
}
