package config

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

type probe struct {
	Name    string        `yaml:"name"`
	Timeout time.Duration `yaml:"timeout"`
	Command []string      `yaml:"command"`
	Limit   float64       `yaml:"limit"`
	Gates   bool          `yaml:"gates"`
}

type sample struct {
	Sections struct {
		Probes []probe `yaml:"probes"`
	}
	Name     string
	Interval time.Duration
	Size     int64
	Count    int
	Quiet    bool
	Mounts   []string
	Labels   map[string]string
}

func declare(c *sample) *Set {
	s := NewSet("prog", "Does things.")
	c.Interval, c.Size = 10*time.Second, 64<<20
	s.StringVar(&c.Name, "name", "", "a `name`")
	s.PeriodVar(&c.Interval, "commit-interval", 0, time.Hour, "a `duration`")
	s.BytesVar(&c.Size, "size", 1, 1<<40, "a `size`")
	s.CountVar(&c.Count, "count", 1, 10, "a `number`")
	s.BoolVar(&c.Quiet, "quiet", false, "hush")
	s.ListVar(&c.Mounts, "mounts", "`paths`")
	s.MapVar(&c.Labels, "labels", func(_, _ string) error { return nil }, "`pairs`")
	return s
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, file string, args ...string) (sample, error) {
	t.Helper()
	var c sample
	err := Load(declare(&c), &c.Sections, append(args, "--config", write(t, file)), io.Discard)
	return c, err
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	t.Setenv("OUTVANE_NAME", "variable")
	t.Setenv("OUTVANE_COMMIT_INTERVAL", "2s")
	c, err := load(t, "name: file\ncommitInterval: 3s\ncount: 3\nmounts: [/a]\n", "--name", "flag", "--mounts", "/b, /c", "--mounts=/d")
	want := sample{Name: "flag", Interval: 2 * time.Second, Count: 3, Size: 64 << 20, Mounts: []string{"/b", "/c", "/d"}}
	if err != nil || !reflect.DeepEqual(c, want) {
		t.Errorf("got %+v, %v", c, err)
	}
}

const clean = `name: "007"
commitInterval: 0
size: 1.5 MiB
quiet: true
mounts:
  - /a
labels:
  floor: 3
probes:
  - name: x
    timeout: 5s
`

func TestFilesAsPeopleSaveThemGiveTheSameResult(t *testing.T) {
	want, err := load(t, clean)
	if err != nil || want.Size != 3<<19 || want.Labels["floor"] != "3" || want.Sections.Probes[0].Timeout != 5*time.Second || want.Interval != 0 {
		t.Fatalf("got %+v, %v", want, err)
	}
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"trailing spaces":  strings.ReplaceAll(clean, "\n", "  \n"),
		"comments":         "# mine\n" + strings.ReplaceAll(clean, "\n", " # why\n\n"),
		"no final newline": strings.TrimSpace(clean),
		"document marks":   "---\n" + clean + "---\n",
		"empty key":        clean + "count:\n",
	} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	for _, empty := range []string{"", "# nothing yet\n", "---\n"} {
		if got, err := load(t, empty); err != nil || got.Interval != 10*time.Second {
			t.Errorf("%q: got %+v, %v", empty, got, err)
		}
	}
}

var mistakes = map[string]string{
	"name: a\nnom: b":                 `line 2: unknown key "nom"`,
	"\nCommit-Interval: 1s":           `line 2: unknown key "Commit-Interval": write commitInterval`,
	"other:\n  a: 1":                  `line 1: unknown key "other"`,
	"commitInterval: 10":              "line 1: commitInterval: use a duration from 0s to 1h0m0s with a unit",
	"size: 64mb":                      "line 1: size: use a size",
	"count: 1.5":                      "line 1: count: use a whole number from 1 to 10",
	"quiet: yes":                      `line 1: quiet: "yes": use true or false`,
	"name: [a]":                       "line 1: name: give one value",
	"name: a\nname: b":                `line 2: mapping key "name" already defined at line 1`,
	"labels:\n  a: 1\n  a: 2":         `mapping key "a" already defined`,
	"labels: a":                       `"a" has no '='`,
	"labels:\n\ta: 1":                 "line 2: found character that cannot start any token: indent with spaces, not tabs",
	"probes:\n- timeOut: 1s":          `line 2: unknown key "timeOut"`,
	"probes:\n- timeout: 10":          "line 2: `10` is not a duration: give a unit",
	"probes:\n- command: ls":          "line 2: `ls` is not a list",
	"name: a\n---\nname: b":           "line 2: a second document",
	"just some text":                  "line 1: `just so...` is not a map",
	"base: &b {name: a}\n<<: *b":      `unknown key "base"`,
	"<<: {nom: a}":                    `unknown key "nom"`,
	"config: /etc/outvane/other.yaml": `unknown key "config"`,
}

func TestMistakesGetOneLineThatNamesTheCause(t *testing.T) {
	for text, want := range mistakes {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %q, want %q", text, err, want)
		}
	}
	for want, args := range map[string][]string{
		`invalid value "10" for --commit-interval: use a duration`: {"--commit-interval", "10"},
		"not defined: --nom":          {"--nom"},
		`unexpected argument "false"`: {"--quiet", "false"},
	} {
		if _, err := load(t, "", args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %q, want %q", args, err, want)
		}
	}
	t.Setenv("OUTVANE_COUNT", "many")
	if _, err := load(t, ""); err == nil || !strings.HasPrefix(err.Error(), "OUTVANE_COUNT: use a whole number") {
		t.Errorf("a bad variable: %v", err)
	}
}

func TestHelpShowsDefaults(t *testing.T) {
	var c sample
	var help strings.Builder
	err := Load(declare(&c), &c.Sections, []string{"--help"}, &help)
	if !errors.Is(err, ErrDone) || !strings.Contains(help.String(), "--size SIZE\n      a size (default 64Mi)") {
		t.Errorf("got %v and:\n%s", err, &help)
	}
}

func TestReadSecret(t *testing.T) {
	for text, want := range map[string]string{"a b": "a b", "\ufeffa b \r\n\r\n": "a b", "\n": "", "a\nb": ""} {
		if got, err := ReadSecret(write(t, text)); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func FuzzYAML(f *testing.F) {
	f.Add(clean)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var c sample
		err := loadYAML(declare(&c), &c.Sections, []byte(text))
		if err != nil && strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("the error is not one plain line: %q", err)
		}
		if c.Interval < 0 || c.Interval > time.Hour || c.Size < 1 {
			t.Errorf("a value is out of bounds: %+v", c)
		}
	})
}

func TestSwitchesAndNumbersSayHowToWriteThem(t *testing.T) {
	for want, given := range map[string][]string{
		"as in --quiet=false":               {"", "--quiet", "false"},
		"for --quiet: use true or false":    {"", "--quiet=yes"},
		"line 1: `85%` is not a number":     {"probes: [{limit: 85%}]"},
		"line 1: `ok` is not true or false": {"probes: [{gates: ok}]"},
	} {
		if _, err := load(t, given[0], given[1:]...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", given, err, want)
		}
	}
}
