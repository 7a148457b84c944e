package config

import (
	"encoding/pem"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestDurationsTakeDaysWeeksAndYears(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30d": 30 * day, " 2w ": 14 * day, "1y": 365 * day, "1d12h": 36 * time.Hour, "1.5d": 36 * time.Hour, "0.1d": 144 * time.Minute,
		"1y1w1d1h1ms": 373*day + time.Hour + time.Millisecond, "90m": 90 * time.Minute, "0": 0, "0d": 0, "-5s": -5 * time.Second,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
		if again, _ := ParseDuration(FormatDuration(want)); again != want {
			t.Errorf("%v is written as %s", want, FormatDuration(want))
		}
	}
	for _, text := range []string{"", "30", "d", "30days", "1d1w", "1h1d", "1d5", "1d-1h", "-1d", "1e3d", "NaNd", "300y", "292y4800h", "1..2d"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q became %v", text, got)
		}
	}
}

func TestSectionsTakeDays(t *testing.T) {
	c, err := load(t, "name: 30d\nprobes:\n- &first {name: 2d, timeout: 2d}\n- <<: *first\n- timeout: '1w'\n")
	want := []probe{{Name: "2d", Timeout: 2 * day}, {Name: "2d", Timeout: 2 * day}, {Timeout: 7 * day}}
	if err != nil || c.Name != "30d" || !reflect.DeepEqual(c.Sections.Probes, want) {
		t.Errorf("got %+v, %v", c, err)
	}
	for rest, want := range map[string]string{
		"- timout: 1s": `line 3: unknown key "timout"`, "- timeout: 3x": "line 3: `3x` is not a duration", "---\nname: a": "line 3: a second document",
		"nmae: a": `line 3: unknown key "nmae"`, //nolint:misspell // the mistake is the test
	} {
		if _, err := load(t, "probes:\n- timeout: 2d\n"+rest); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", rest, err, want)
		}
	}
}

func TestPathsMayStartAtHome(t *testing.T) {
	type settings struct {
		Dir, Key, Socket, Name string
		Mounts                 []string
		Sections               struct {
			Command []string `yaml:"command" config:"path"`
		}
	}
	file := write(t, "socket: ~/s\nname: ~/n\nmounts: [/a, ~/b]\ncommand: [~/run, ~/argument]\n")
	read := func() (c settings, err error) {
		s := NewSet("prog", "")
		s.StringVar(&c.Dir, "dir", "", "a `directory`")
		s.StringVar(&c.Key, "key", "", "a PEM `file`")
		s.StringVar(&c.Name, "name", "", "a `name`")
		s.StringVar(&c.Socket, "socket", "", "the `path`")
		s.ListVar(&c.Mounts, "mounts", "the `paths`")
		err = Load(s, &c.Sections, []string{"--dir=~", "--config=~/file"}, io.Discard)
		return c, err
	}
	home := strings.TrimSuffix(file, "/file")
	t.Setenv("HOME", home)
	t.Setenv("OUTVANE_KEY", "~/k~/")
	want := settings{Dir: home, Key: home + "/k~/", Socket: home + "/s", Name: "~/n", Mounts: []string{"/a", home + "/b"}}
	want.Sections.Command = []string{home + "/run", "~/argument"}
	if got, err := read(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	t.Setenv("HOME", "")
	if _, err := read(); err == nil || !strings.Contains(err.Error(), "HOME is not set: write the whole path") {
		t.Errorf("with no home: %v", err)
	}
}

func TestAnotherEncodingIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\n# caf\xe9\n":             "line 2: is not UTF-8",
		"n\x00a\x00m\x00e\x00:\x00":        "as UTF-16 and binary files do",
		"\xff\xfe\x00\x00n\x00\x00\x00":    "save it as UTF-8",
		"name: \x93curly quotes\x94\r\n\r": "line 1: is not UTF-8",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if _, err := ReadSecret(write(t, "p\x00w\x00")); err == nil || !strings.Contains(err.Error(), "UTF-16") {
		t.Errorf("a secret in UTF-16: %v", err)
	}
	if secret, _ := ReadSecret(write(t, "caf\xe9")); secret != "caf\xe9" {
		t.Errorf("a password is bytes, and became %q", secret)
	}
}

func TestAKeyWithAPassphraseIsNamed(t *testing.T) {
	parameters := string(pem.EncodeToMemory(&pem.Block{Type: "EC PARAMETERS"}))
	for _, block := range []*pem.Block{
		{Type: "ENCRYPTED PRIVATE KEY"},
		{Type: "EC PRIVATE KEY", Headers: map[string]string{"Proc-Type": "4,ENCRYPTED", "DEK-Info": "AES-256-CBC,00"}},
	} {
		files := TLS{CertFile: write(t, "a certificate"), KeyFile: write(t, parameters+string(pem.EncodeToMemory(block)))}
		if _, err := files.Load(); err == nil || !strings.Contains(err.Error(), "has a passphrase: make a copy without one") {
			t.Errorf("%s: %v", block.Type, err)
		}
	}
}
