package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// inherited is all that a child gets of our environment. With a HOME of its own,
// it cannot find the user's cluster, proxy or Outvane settings.
var inherited = []string{"PATH", "TMPDIR", "LD_LIBRARY_PATH", "GOCOVERDIR", "GORACE"}

// Command describes a child process.
type Command struct {
	Path  string
	Args  []string
	Env   []string // NAME=value, added to a nearly empty environment
	Dir   string   // empty means a new temporary directory
	Stdin string
	// Ready, if set, makes Start and Restart wait until it returns nil.
	Ready func() error
}

// Output runs the command to its end and returns its standard output. An error
// wraps the *exec.ExitError and quotes the standard error.
func (c Command) Output(t T) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(interruption(t), Timeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := c.prepare(ctx, t.TempDir())
	cmd.Stdout, cmd.Stderr = &stdout, &stderr

	runtime.LockOSThread() // for Pdeathsig
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w: %s", c, err, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), nil
}

// String returns the program's name and its arguments.
func (c Command) String() string {
	return strings.Join(append([]string{c.name()}, c.Args...), " ")
}

func (c Command) name() string { return filepath.Base(c.Path) }

func (c Command) prepare(ctx context.Context, home string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir = cmp.Or(c.Dir, home)
	cmd.Env = []string{"HOME=" + home}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, c.Env...)
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	// Its own group keeps Ctrl-C from the child, so that we stop things in order.
	// Pdeathsig follows the thread that starts it, which the caller must lock.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return killGroup(cmd.Process.Pid) }
	return cmd
}

func killGroup(pid int) error { return syscall.Kill(-pid, syscall.SIGKILL) }
