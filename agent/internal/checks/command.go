package checks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const maxOutputBytes = 512

func commandProbe(args []string) probe {
	return func(ctx context.Context) error {
		var output prefixBuffer
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Stdout, cmd.Stderr = &output, &output
		// The agent's settings may hold passwords, and a check's output may be published.
		cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OUTVANE_") })
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		cmd.WaitDelay = 250 * time.Millisecond // a child may keep the pipe open
		if err := cmd.Start(); err != nil {
			if errors.Is(err, exec.ErrNotFound) && strings.Contains(args[0], " ") {
				return safeErrorf("%v: no shell runs the command, so make each argument an item of the list", exec.ErrNotFound)
			}
			return err
		}
		err := cmd.Wait()
		_ = cmd.Cancel() // children left behind would pile up, try after try
		if cmd.ProcessState != nil && cmd.ProcessState.Success() {
			return nil
		}
		if text := strings.TrimSpace(string(output)); text != "" {
			return fmt.Errorf("%w: %s", err, text)
		}
		return err
	}
}

// prefixBuffer keeps the start of what is written to it.
type prefixBuffer []byte

func (h *prefixBuffer) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutputBytes-len(*h))]...)
	return len(p), nil
}
