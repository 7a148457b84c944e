package remotewrite

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func TestBadConfigurationsNameTheCure(t *testing.T) {
	const url = "http://127.0.0.1/api/v1/write"
	file, missing := sandbox.WriteFile(t, "secret", "hunter2"), filepath.Join(t.TempDir(), "missing")
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{}, "use one like http://"},
		{Config{URL: "localhost:9090"}, "use one like http://"},
		{Config{URL: "http://ann:hunter2%@localhost"}, "use one like http://"},
		{Config{URL: url, TLS: sandbox.NewPKI(t).TLSConfig()}, "start it with https://"},
		{Config{URL: url, PasswordFile: file}, "set --remote-write-username"},
		{Config{URL: url, Username: "ann:hunter2"}, "put the password in"},
		{Config{URL: url, Username: "ann", BearerTokenFile: file}, "keep one"},
		{Config{URL: "http://ann:hunter2@localhost", Headers: map[string]string{"authorization": "hunter2"}}, "keep one"},
		{Config{URL: url, BearerTokenFile: missing}, "--remote-write-token-file"},
		{Config{URL: url, Username: "ann", PasswordFile: missing}, "--remote-write-password-file"},
		{Config{URL: url, Headers: map[string]string{"X-Key: hunter2": ""}}, "name is not valid"},
		{Config{URL: url, Headers: map[string]string{"X-Key": "hunter2\r\nX-Other: 1"}}, "one line"},
		{Config{URL: url, Headers: map[string]string{"content-encoding": "gzip"}}, "leave it out"},
	} {
		_, err := New(c.config, "f", zerolog.Nop())
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want %q and no secret", c.config, err, c.want)
		}
	}
}
