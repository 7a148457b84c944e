package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

// isolate hides the settings and the cluster of whoever runs the tests.
func isolate(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OUTVANE_") || strings.HasPrefix(name, "KUBERNETES_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
}

func TestMistakesNameTheirCure(t *testing.T) {
	isolate(t)
	nobody := "mqtt://" + sandbox.FreeAddr(t)
	for line, want := range map[string]string{
		"top":                             "the broker's URL",
		"top --broker " + nobody:          "cannot connect to " + nobody,
		"top --broker mqtt://a:secret@":   "names no host",
		"top --sort size":                 "use one of trouble, name, cpu",
		"top extra":                       "usage: outvane top",
		"tpo":                             "Did you mean this? top",
		"top --fleet Big":                 "not a valid name",
		"watch --type events":             `"events" is unknown: use status, event`,
		"watch pi-[":                      "not a valid pattern",
		"watch PI":                        "not a valid name",
		"watch -o \x1b[2J":                "use one of text, json",
		"describe":                        "usage: outvane describe DEVICE",
		"describe a/#":                    "not a valid name",
		"describe a":                      "the broker's URL",
		"describe a --kubeconfig /absent": "/absent",
		"explain camera":                  "write KIND/NAME",
		"explain job/a/b -n c":            "give only one",
		"wait job/a --max-age -1s":        "use durations such as",
		"explain job/a":                   "no cluster is configured",
	} {
		var stdout, stderr strings.Builder
		status := Run(t.Context(), strings.Fields(line), &stdout, &stderr)
		got := stderr.String()
		if status != 1 || stdout.Len() > 0 || !strings.Contains(got, want) || strings.Count(got, "\n") != 1 || strings.Contains(got, "secret") || strings.Contains(got, "\x1b") {
			t.Errorf("%q: status %d and %q, want one line with %q", line, status, got, want)
		}
	}
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	isolate(t)
	t.Setenv("OUTVANE_CONFIG", sandbox.WriteFile(t, "outvane.yaml", "fleet: file\nusername: file\nbroker: file\n"))
	t.Setenv("OUTVANE_FLEET", "variable")
	t.Setenv("OUTVANE_USERNAME", "variable")
	root := &cobra.Command{Run: func(*cobra.Command, []string) {}}
	s := declareSettings(root)
	root.SetArgs([]string{"--fleet", "flag"})
	if err := root.Execute(); err != nil || s.fleet != "flag" || s.broker.Username != "variable" || s.broker.URL != "file" {
		t.Errorf("got %+v and %v", s, err)
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	isolate(t)
	for _, cmd := range newRoot().Commands() {
		if cmd.Short == "" || !strings.Contains(cmd.Example, "outvane "+cmd.Name()) {
			t.Errorf("%s needs a summary and an example", cmd.Name())
		}
	}
	for line, want := range map[string]string{
		"": "Available Commands", "version": "outvane ", "--version": "outvane ", "completion zsh": "#compdef outvane",
		"__complete top --sort t": "temperature\n", "__complete watch --type s": "status\n",
	} {
		var out strings.Builder
		if status := Run(t.Context(), strings.Fields(line), &out, &out); status != 0 || !strings.Contains(out.String(), want) {
			t.Errorf("%q: status %d and %q, want %q", line, status, out.String(), want)
		}
	}
}

func FuzzParseObject(f *testing.F) {
	for _, seed := range []string{"Job/a", "deployment.apps/ns/web", "a//b", "job/../x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ref, err := parseObject(text, ""); err == nil {
			if again, err := parseObject(ref.String(), ""); again != ref {
				t.Errorf("%v came back as %v: %v", ref, again, err)
			}
		}
	})
}
