package bundle_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/identity/bundle"
)

func sample(t testing.TB) (bundle.Bundle, string) {
	t.Helper()
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	pki := sandbox.NewPKI(t)
	client := pki.Client("pi-7")
	b := bundle.Bundle{
		Format: 1, Broker: "mqtts://localhost", Fleet: "lab", Role: bundle.Device, Name: "pi-7", Labels: map[string]string{"rack": "007", "spare": "no"},
		CA: read(pki.CAFile), Certificate: read(client.CertFile), Key: read(client.KeyFile),
	}
	text, err := b.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return b, string(text)
}

func TestABundleSurvivesEditorsAndMail(t *testing.T) {
	want, text := sample(t)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, saved := range map[string]string{
		"as written": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "byte-order mark": "\ufeff" + text, "UTF-16": wide,
		"trailing spaces": strings.ReplaceAll(text, "\n", "  \n"), "no final newline": strings.TrimSpace(text), "blank lines": "\n\n" + text + "\n\n",
	} {
		got, err := bundle.Read(sandbox.WriteFile(t, "bundle.yaml", saved))
		if err == nil {
			_, err = config.TLS{}.LoadWithDefaults(got.CA, got.Certificate, got.Key)
		}
		if diff := cmp.Diff(want, got, cmpopts.AcyclicTransformer("words", strings.Fields)); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestABadBundleNamesTheCause(t *testing.T) {
	_, text := sample(t)
	edited := func(old, with string) string { return strings.Replace(text, old, with, 1) }
	for want, saved := range map[string]string{
		"has the format 2":            edited("format: 1", "format: 2\nnovelty: true"),
		`line 3: unknown key "brokr"`: edited("broker:", "brokr:"),
		"lacks the line":              "",
		"broker: is missing":          "format: 1",
		"differs from the certif":     edited("name: pi-7", "name: pi-8"),
		"key: is cut short":           text[:len(text)-40],
		"fleet: ":                     edited("fleet: lab", "fleet: a/#"),
		"labels: ":                    edited("rack:", "a b:"),
		"role: ":                      edited("role: device", "role: admin"),
		"both given":                  text + "keyFile: a.key\n",
		"over 8 MiB":                  strings.Repeat("#\n", 8<<20),
	} {
		_, err := bundle.Read(sandbox.WriteFile(t, "bundle.yaml", saved))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARelativeKeyFileIsBesideTheBundle(t *testing.T) {
	_, text := sample(t)
	text, _, _ = strings.Cut(text, "key: |")
	path := sandbox.WriteFile(t, "bundle.yaml", text+"keyFile: device.key\n")
	if b, err := bundle.Read(path); err != nil || b.KeyFile != filepath.Join(filepath.Dir(path), "device.key") {
		t.Errorf("got %q and %v", b.KeyFile, err)
	}
}

func FuzzParse(f *testing.F) {
	_, text := sample(f)
	for _, seed := range []string{text, "format: 1\nbroker: x\nlabels: {a: b}", "format: 9", "- a"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if b, err := bundle.Parse(text); err == nil && (b.Format != bundle.Format || b.Broker == "") {
			t.Errorf("took %+v", b)
		}
	})
}
