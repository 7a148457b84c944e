package bridge

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func TestSettingsOfTheStoreAndTheConsole(t *testing.T) {
	dir := t.TempDir()
	files := strings.NewReplacer("TOKEN", sandbox.WriteFile(t, "token", "sesame-for-the-console\n"), "SHORT", sandbox.WriteFile(t, "token", "sesame"))
	for args, want := range map[string]string{
		"--retention 90d --retention-bytes 20Gi --console-listen localhost:9465": "",
		"--console-listen :9465 --console-token-file TOKEN":                      "",
		"--history=false":      "",
		"--retention 30":       "--retention: use a duration",
		"--retention 3m":       "--retention: use a duration",
		"--retention-bytes 20": "retention-bytes: use at least",
		"--retention 90d --remote-write http://localhost":                                "retention: applies only to the built-in store",
		"--history=false --remote-write http://localhost":                                "history: is false",
		"--console-listen :9465":                                                         "add --console-token-file",
		"--console-listen 0.0.0.0:9465":                                                  "add --console-token-file",
		"--console-listen bridge.example.com:9465":                                       "add --console-token-file",
		"--console-token-file TOKEN":                                                     "console-listen: is not set",
		"--console-listen :9465 --console-token-file SHORT":                              "under 16 characters",
		"--console-listen [::1]:9465 --console-cert-file TOKEN":                          "TLS needs both",
		"--console-listen [::1]:9465 --console-cert-file TOKEN --console-key-file TOKEN": "console-cert-file: ",
	} {
		all := append([]string{"--check-config", "--broker", "mqtt://localhost", "--data-dir", dir}, strings.Fields(files.Replace(args))...)
		if err := Run(t.Context(), all, io.Discard, io.Discard); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
	if made, _ := os.ReadDir(dir); len(made) > 0 {
		t.Errorf("a check of the settings made %v", made)
	}
}

func TestAStandbyWithItsOwnStoreIsFoundButNoHandover(t *testing.T) {
	var w standbyWatch
	start, news := time.Now(), 0
	pass := func(standsBy bool, seconds int) {
		for range seconds {
			if start = start.Add(time.Second); w.note(standsBy, start, 15*time.Second) {
				news++
			}
		}
	}
	pass(true, 40)
	pass(false, 1)
	pass(true, 40)
	if news > 0 || w.caveats() != nil {
		t.Fatal("two handovers were taken for a standby")
	}
	pass(true, 100)
	if news != 1 || !w.standing.Load() {
		t.Errorf("a standby was reported %d times", news)
	}
	if pass(false, 1); w.standing.Load() || w.caveats() == nil {
		t.Error("as the leader it must be ready, and its answers must warn of the hole")
	}
}
