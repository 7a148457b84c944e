package workloads

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// LastLogLines returns the end of a unit's journal in this boot, oldest first.
func LastLogLines(ctx context.Context, unit string) (lines []string, err error) {
	cmd := exec.CommandContext(ctx, "journalctl", "--boot", "--quiet", "--no-pager", "--output=cat", "--lines="+strconv.Itoa(topics.MaxLogLines), "--unit="+unit)
	cmd.Env = []string{} // the agent's may hold passwords
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	lines = lastLines(out)
	if err := cmd.Wait(); err != nil {
		return nil, fmt.Errorf("journalctl: %w", err)
	} else if len(lines) == 0 { // systemd itself has logged that the unit failed
		return nil, errors.New("journalctl shows nothing")
	}
	return lines, nil
}

// lastLines holds little of what it reads: one entry of a journal may have many lines, and megabytes.
func lastLines(from io.Reader) (lines []string) {
	for r, continued := bufio.NewReader(from), false; ; {
		part, more, err := r.ReadLine()
		if err != nil {
			return lines
		}
		if line := input.Line(string(part), topics.MaxLogLineBytes); line != "" && !continued {
			lines = append(lines[max(0, len(lines)+1-topics.MaxLogLines):], line)
		}
		continued = more
	}
}
