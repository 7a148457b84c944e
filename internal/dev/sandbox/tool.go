package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// Found at start, because a test may change directory.
var root, errRoot = findRoot()

func findRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("run this from inside a checkout of Outvane")
}

// Root returns the top directory of the checkout.
func Root(t T) string {
	t.Helper()
	must(t, errRoot)
	return root
}

// LookTool finds a program in the checkout's .tools/bin, or else on PATH.
func LookTool(name string) (string, error) {
	if errRoot != nil {
		return "", errRoot
	}
	for _, candidate := range []string{filepath.Join(root, ".tools", "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is neither in .tools/bin nor on PATH: run `make tools`", name)
}

// Tool is LookTool for a program that t cannot do without.
func Tool(t T, name string) string {
	t.Helper()
	path, err := LookTool(name)
	must(t, err)
	return path
}

var builds sync.Map // a program's name → func() (string, error)

// Build compiles ./cmd/NAME, once in each process, and returns its path. Like a
// release, it is static, but for outvane-nvml.
func Build(t T, name string) string {
	t.Helper()
	must(t, errRoot)
	once, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) { return build(name) }))
	path, err := once.(func() (string, error))()
	must(t, err)
	return path
}

// build writes to one place for all packages, so that only the first pays for linking.
func build(name string) (string, error) {
	dir := filepath.Join(root, ".tools", "build")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}

	cgo := "CGO_ENABLED=0"
	if name == "outvane-nvml" {
		cgo = "CGO_ENABLED=1"
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w -funcalign=16", "-o", path, "./cmd/"+name)
	cmd.Dir = root
	// From the same file system, the new program arrives by an atomic rename.
	cmd.Env = append(os.Environ(), cgo, "GOTMPDIR="+dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", name, err, out)
	}
	return path, nil
}

// WriteFile saves content, for its owner only, as name in a new temporary
// directory, and returns the path.
func WriteFile(t T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
