// Command record runs this checkout's programs through two stories, and saves what
// they sent and stored in internal/dev/promises/testdata/releases/NAME. It also adds
// this checkout's flags, keys, topics and other names to testdata/surface.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/identity/pki"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: go run ./internal/dev/promises/record NAME")
		os.Exit(2)
	}
	err := sandbox.Run(context.Background(), os.Stdout, func(t *sandbox.Scope) {
		made := t.TempDir()
		recordFolder(t, filepath.Join(made, "pki"))
		must(t, os.CopyFS(made, os.DirFS(filepath.Join(sandbox.Root(t), "internal/dev/promises/record/configs"))))
		recordFleet(t, made)
		recordJoined(t, made)
		// It overwrites nothing, so what a release has recorded stays.
		must(t, os.CopyFS(filepath.Join(sandbox.Root(t), "internal/dev/promises/testdata/releases", os.Args[1]), os.DirFS(made)))
		recordSurface(t)
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "Recording failed:", err)
		os.Exit(1)
	}
}

func must(t sandbox.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func tool(t sandbox.T, args ...string) {
	_, err := sandbox.Command{Path: sandbox.Build(t, "outvane"), Args: args}.Output(t)
	must(t, err)
}

// recordSurface has the test that finds the names write them down.
func recordSurface(t sandbox.T) {
	test := exec.Command("go", "test", "-count=1", "-run", "^TestSurface$", "./internal/dev/promises", "-release")
	test.Dir, test.Stdout, test.Stderr = sandbox.Root(t), os.Stdout, os.Stderr
	must(t, test.Run())
}

// recordFolder makes an operator's folder, whose keys protect nothing.
func recordFolder(t sandbox.T, dir string) {
	for _, args := range [][]string{
		{"init", "--host", "broker.example.com", "--broker-dir", "/etc/mosquitto/outvane"},
		{"enroll", "pi-7", "pi-8", "--labels", "site=lyon"},
		{"enroll", "--viewer", "panel"},
	} {
		tool(t, append(args, "--dir", dir)...)
	}
	// outvane retire would go on to call the broker, and there is none.
	authority, err := pki.Open(dir, "")
	must(t, err)
	defer authority.Close()
	must(t, authority.Revoke([]string{"pi-8"}))
}
