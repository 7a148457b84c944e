package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/identity/bundle"
)

// Each attempt to connect begins with Resolve, and reads the bundle anew.
func TestAPasswordDoesNotFollowABundleToAPlainBroker(t *testing.T) {
	for _, allowed := range []string{"false", "true"} {
		path := sandbox.WriteFile(t, "bundle.yaml", "")
		moveTo := func(url string) {
			text, err := bundle.Bundle{Format: 1, Broker: url, Fleet: "default", Name: "me"}.Encode()
			if err != nil || os.WriteFile(path, text, 0o600) != nil {
				t.Fatal("cannot write the bundle:", err)
			}
		}
		moveTo("mqtt://localhost")
		root := &cobra.Command{Run: func(*cobra.Command, []string) {}}
		s := declareSettings(root)
		root.SetArgs([]string{"--bundle", path, "--username", "me", "--password-file", sandbox.WriteFile(t, "password", "x"), "--insecure-plaintext=" + allowed})
		if err := root.Execute(); err != nil {
			t.Fatal(err)
		}
		if _, err := s.broker.Resolve(); err != nil {
			t.Fatal(err)
		}
		moveTo("mqtt://broker.invalid")
		if _, err := s.broker.Resolve(); (err == nil) != (allowed == "true") || err != nil && !strings.Contains(err.Error(), "--insecure-plaintext") {
			t.Errorf("with --insecure-plaintext=%s, got %v", allowed, err)
		}
	}
}
