//go:build packages

// Package packages tests what `make dist` builds. It needs root, on x86-64: run `make test-packages`.
package packages

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// The versions that get built. As text, the older one would sort last.
const (
	older = "1.2.0.9"
	newer = "1.2.0.10"
)

// dists has a folder for each version. The newer has the agent for every
// architecture, and the older for amd64.
var dists string

func TestMain(m *testing.M) {
	sandbox.Main(m, func(t sandbox.T) {
		dists = t.TempDir()
		makeDist(t, filepath.Join(dists, newer), "VERSION="+newer, "PROGRAMS=outvane-agent")
		makeDist(t, filepath.Join(dists, older), "VERSION="+older, "PROGRAMS=outvane-agent", "ARCHS=amd64")
	})
}

func makeDist(t sandbox.T, dir string, variables ...string) {
	t.Helper()
	build(t, sandbox.Root(t), append(variables, "DIST="+dir), "make", "dist")
}

// build runs a command that needs the user's Go settings, and may outlast [sandbox.Timeout].
func build(t sandbox.T, dir string, env []string, command ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(command, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func output(t *testing.T, path string, args ...string) string {
	t.Helper()
	out, err := sandbox.Command{Path: path, Args: args}.Output(t)
	must(t, err)
	return strings.TrimSpace(out)
}

// installScript runs the install.sh that came with the newer version.
func installScript(t *testing.T, env []string, args ...string) error {
	t.Helper()
	_, err := sandbox.Command{Path: "sh", Args: append([]string{filepath.Join(dists, newer, "install.sh")}, args...), Env: env}.Output(t)
	return err
}

// unpack installs from a tarball, and returns the folder of its programs.
func unpack(t *testing.T, args ...string) string {
	t.Helper()
	prefix := t.TempDir()
	must(t, installScript(t, nil, append([]string{"--prefix", prefix}, args...)...))
	return filepath.Join(prefix, "bin")
}

// newStack has a broker and no cluster.
func newStack(t *testing.T) *stack.Stack {
	t.Helper()
	return &stack.Stack{T: t, Fleet: "default", Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{})}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
