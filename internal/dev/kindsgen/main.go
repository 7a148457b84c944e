// Kindsgen writes what follows from the table of built-in kinds: their part of
// the chart and of configs/rbac.yaml, and their table in the manual.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

const begin, end = "BEGIN generated from internal/kinds", "END generated"

// section is the lines of a file between the first that holds after and the next that holds before.
type section struct {
	path          string
	after, before string
	text          func() string
}

var sections = []section{
	{"configs/rbac.yaml", begin, end, plainRBAC},
	{"configs/helm/outvane/templates/rbac.yaml", begin, end, chartRBAC},
	{"configs/helm/outvane/values.yaml", begin, end, chartValues},
	{"configs/helm/outvane/values.schema.json", `"kinds": {`, `"rules": {`, chartSchema}, // JSON has no comments
	{"configs/helm/testdata/rights.yaml", begin, end, allKindsOn},                        // the tests' bridges get their role from it
	{"docs/reference/kinds.md", "<!-- generated: kinds -->", "<!-- end -->", manualTable},
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: kindsgen REPOSITORY")
	}
	for _, s := range sections {
		if err := s.update(os.Args[1]); err != nil {
			log.Fatal(err)
		}
	}
}

func (s section) update(root string) error {
	old, next, err := s.render(root)
	if err != nil || next == old {
		return err
	}
	return os.WriteFile(filepath.Join(root, s.path), []byte(next), 0o644)
}

// render returns the file as it is, and as it should be.
func (s section) render(root string) (old, next string, err error) {
	data, err := os.ReadFile(filepath.Join(root, s.path))
	if err != nil {
		return "", "", err
	}
	var out strings.Builder
	var begun, ended bool
	for line := range strings.Lines(string(data)) {
		ended = ended || begun && strings.Contains(line, s.before)
		if !begun || ended {
			out.WriteString(line)
		}
		if !begun && strings.Contains(line, s.after) {
			begun = true
			out.WriteString(s.text())
		}
	}
	if !ended {
		return "", "", fmt.Errorf("%s needs a line with %q, and a later one with %q", s.path, s.after, s.before)
	}
	return string(data), out.String(), nil
}
