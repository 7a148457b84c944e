package promises

import (
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func decode[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	must(t, json.Unmarshal(text, &value))
	return value
}

// run runs one of our programs in dir, which may be empty, and returns its output.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	out, err := sandbox.Command{Path: sandbox.Build(t, program), Args: args, Dir: dir}.Output(t)
	must(t, err)
	return out
}

func fromYAML(t *testing.T, text []byte) (value any) {
	t.Helper()
	must(t, yaml.Unmarshal(text, &value))
	return value
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return text
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	sandbox.Eventually(t, what, func() error {
		if !done() {
			return errors.New("it has not come")
		}
		return nil
	})
}

// lost says what got lacks or has changed of want, a JSON value. Fields may have been added.
func lost(want, got any) string {
	return cmp.Diff(want, got, cmp.FilterPath(func(p cmp.Path) bool {
		_, inMap := p.Last().(cmp.MapIndex)
		wanted, _ := p.Last().Values()
		return inMap && !wanted.IsValid()
	}, cmp.Ignore()))
}
