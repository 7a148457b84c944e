// Package docs holds the manual to the code.
package docs

import (
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/outvane/outvane/agent"
	"github.com/outvane/outvane/bridge"
)

var update = flag.Bool("update", false, "rewrite the tables of flags in configuration.md")

type program func(ctx context.Context, args []string, stdout, stderr io.Writer) error

var programs = map[string]program{"agent": agent.Run, "bridge": bridge.Run}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func flagRows(t *testing.T, run program) string {
	t.Helper()
	var help, rows strings.Builder
	if err := run(t.Context(), []string{"--help"}, &help, io.Discard); err != nil {
		t.Fatal(err)
	}
	for _, m := range regexp.MustCompile(`(?m)^  (--.*)\n +(.)(.*?)(?: \(default (.*)\))?$`).FindAllStringSubmatch(help.String(), -1) {
		if m[4] != "" {
			m[4] = "`" + m[4] + "`"
		}
		fmt.Fprintf(&rows, "| `%s` | %s | %s%s |\n", m[1], m[4], strings.ToUpper(m[2]), m[3])
	}
	return rows.String()
}

func TestConfigurationListsEveryFlag(t *testing.T) {
	page := read(t, "reference/configuration.md")
	want := page
	for name, run := range programs {
		table := regexp.MustCompile(`(?s)## The ` + name + `\n.*?\|---\|---\|---\|\n((?:\|[^\n]*\n)*)`).FindStringSubmatchIndex(want)
		want = want[:table[2]] + flagRows(t, run) + want[table[3]:]
	}
	if *update {
		if err := os.WriteFile("reference/configuration.md", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if page != want {
		t.Error("reference/configuration.md differs from --help: run go test ./docs -update")
	}
}

func TestExampleConfigsAreValid(t *testing.T) {
	for name, run := range programs {
		if err := run(t.Context(), []string{"--check-config", "--config", "../configs/" + name + ".yaml"}, io.Discard, io.Discard); err != nil {
			t.Error(err)
		}
	}
}

func TestTheGuidesAgentSettingsAreValid(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, "guides/checks.md")+read(t, "reference/conditions.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the pages have no settings")
	}
	for _, block := range blocks {
		file := filepath.Join(t.TempDir(), "agent.yaml")
		if err := os.WriteFile(file, []byte(block[1]), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := agent.Run(t.Context(), []string{"--check-config", "--broker", "mqtt://localhost", "--config", file}, io.Discard, io.Discard); err != nil {
			t.Errorf("%s: %v", block[1], err)
		}
	}
}

func pages(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("*/*.md")
	if err != nil {
		t.Fatal(err)
	}
	return append(paths, "concepts.md", "../README.md", "../CONTRIBUTING.md")
}

func TestLinksLeadSomewhere(t *testing.T) {
	punctuation, code := regexp.MustCompile(`[^\w\n# -]`), regexp.MustCompile("(?s)```.*?```")
	for _, page := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link[1])
			} else if link[2] != "" {
				anchors := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(read(t, target)), ""), " ", "-")
				if !strings.Contains(anchors, "#-"+link[2]+"\n") {
					t.Errorf("%s links to %s#%s, which is no heading", page, link[1], link[2])
				}
			}
		}
	}
}

// source returns the text of every Go file whose name has the suffix.
func source(t *testing.T, suffix string) string {
	t.Helper()
	var all strings.Builder
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != ".." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(path, suffix) {
			all.WriteString(read(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}

func TestNamedTestsAndFilesExist(t *testing.T) {
	tests := source(t, "_test.go")
	for _, page := range pages(t) {
		for _, name := range regexp.MustCompile("`(Test[A-Z]\\w+)`").FindAllStringSubmatch(read(t, page), -1) {
			if !strings.Contains(tests, "func "+name[1]+"(") {
				t.Errorf("%s names %s, which does not exist", page, name[1])
			}
		}
	}
	for _, page := range pages(t) {
		for _, path := range regexp.MustCompile("`((?:agent|api|bridge/internal|cmd|configs|e2e|hw|internal|store|topics)/[\\w/.-]+)`").FindAllStringSubmatch(read(t, page), -1) {
			if _, err := os.Stat(filepath.Join("..", path[1])); err != nil {
				t.Errorf("%s names %s, which does not exist", page, path[1])
			}
		}
	}
}

// The Go names in these examples are the only ones that are promised.
func TestGoExamplesCompile(t *testing.T) {
	var all string
	for _, page := range pages(t) {
		for _, example := range regexp.MustCompile("(?s)```go\n(package .*?)```").FindAllStringSubmatch(read(t, page), -1) {
			all += example[1]
			file := filepath.Join(t.TempDir(), "example.go")
			if err := os.WriteFile(file, []byte(example[1]), 0o644); err != nil {
				t.Fatal(err)
			}
			if out, err := exec.CommandContext(t.Context(), "go", "vet", file).CombinedOutput(); err != nil {
				t.Errorf("the example in %s: %v\n%s", page, err, out)
			}
		}
	}
	if !strings.Contains(all, "topics.ReportBody{") {
		t.Error("no example uses topics.ReportBody, which the first release's manual showed")
	}
}
