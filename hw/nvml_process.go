package hw

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/outvane/outvane/hw/internal/gpuwire"
)

const (
	nvmlProgram    = "outvane-nvml"
	maxAnswerBytes = 1 << 20
)

func findNVMLProgram(configured string) (string, error) {
	if configured != "" {
		return exec.LookPath(configured)
	}
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), nvmlProgram)); err == nil {
			return path, nil
		}
	}
	return exec.LookPath(nvmlProgram)
}

// An nvmlProcess is one run of outvane-nvml. It cannot outlive this process:
// it exits when its standard input closes, even while NVML hangs.
type nvmlProcess struct {
	cmd     *exec.Cmd
	input   io.WriteCloser
	answers chan gpuwire.Answer
	exited  chan struct{}
	err     error // why it ended; set before exited closes
}

func startNVMLProcess(path string) (*nvmlProcess, error) {
	cmd := exec.Command(path)
	// With the helper in its own process group, Ctrl-C reaches only the agent and does not look like a GPU fault.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stderr := &firstBytes{}
	cmd.Stderr, cmd.WaitDelay = stderr, time.Second
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		input.Close()
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &nvmlProcess{cmd: cmd, input: input, answers: make(chan gpuwire.Answer, 1), exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		err := p.listen(output)
		p.kill()
		if waitErr := cmd.Wait(); err == nil {
			err = waitErr
		}
		if err == nil {
			err = errors.New("exit status 0")
		}
		p.err = fmt.Errorf("%s ended: %w %s", nvmlProgram, err, stderr.data)
	}()
	return p, nil
}

func (p *nvmlProcess) listen(output io.Reader) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxAnswerBytes)
	for lines.Scan() {
		if !bytes.HasPrefix(lines.Bytes(), []byte("{")) {
			continue // some builds of NVML print warnings here
		}
		var a gpuwire.Answer
		if err := json.Unmarshal(lines.Bytes(), &a); err != nil {
			return fmt.Errorf("unreadable answer: %w", err)
		}
		select {
		case p.answers <- a:
		default:
			return errors.New("it answered without being asked")
		}
	}
	return lines.Err()
}

// ask requests an answer. If the process has gone, exited says so.
func (p *nvmlProcess) ask() { _, _ = io.WriteString(p.input, "\n") }

// kill also closes the input, which ends a program that a wrapper script started.
func (p *nvmlProcess) kill() {
	_ = p.cmd.Process.Kill()
	p.input.Close()
}

// gone reports whether the process has ended. One that is stuck in the driver survives SIGKILL.
func (p *nvmlProcess) gone() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// await waits up to d for an answer or the end of the process.
func (p *nvmlProcess) await(d time.Duration) (a gpuwire.Answer, answered bool, err error) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case a = <-p.answers:
		return a, true, nil
	case <-p.exited:
	case <-timer.C:
	}
	gone := p.gone() // first, since its last answer comes before its exit
	if len(p.answers) > 0 {
		return <-p.answers, true, nil
	}
	if gone {
		err = p.err
	}
	return a, false, err
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct{ data []byte }

func (w *firstBytes) Write(b []byte) (int, error) {
	w.data = append(w.data, b[:min(len(b), 300-len(w.data))]...)
	return len(b), nil
}
