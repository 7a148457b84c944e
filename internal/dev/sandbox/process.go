package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const tailLines = 30

// Process is a child that can be stopped and started again. It is killed when
// its T ends, and a T that has failed is shown the end of its log.
type Process struct {
	t       T
	command Command
	home    string
	logPath string
	current atomic.Pointer[life]
}

// life is one run of a Process.
type life struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // set before done is closed
}

// Start starts a program. Use a Command to give it variables or a readiness check.
func Start(t T, path string, args ...string) *Process {
	t.Helper()
	return Command{Path: path, Args: args}.Start(t)
}

// Start starts the command and waits until it is Ready.
func (c Command) Start(t T) *Process {
	t.Helper()
	home := t.TempDir()
	p := &Process{t: t, command: c, home: home, logPath: filepath.Join(home, c.name()+".log")}
	p.spawn()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("the log of %.200s ends:\n%s", c, tail(p.Log(), tailLines))
		}
	})
	p.awaitReady()
	return p
}

func (p *Process) spawn() {
	p.t.Helper()
	log, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(p.t, err)
	defer log.Close()
	l := &life{cmd: p.command.prepare(context.Background(), p.home), done: make(chan struct{})}
	l.cmd.Stdout, l.cmd.Stderr = log, log

	started := make(chan error)
	go l.run(started)
	must(p.t, <-started)
	p.current.Store(l)
}

func (l *life) run(started chan<- error) {
	defer close(l.done)
	runtime.LockOSThread() // for Pdeathsig
	defer runtime.UnlockOSThread()
	err := l.cmd.Start()
	started <- err
	if err != nil {
		return
	}
	// Until the child is reaped its id is ours, so that is when to end what it
	// left behind in its group.
	pid := l.cmd.Process.Pid
	for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	_ = killGroup(pid)
	l.err = l.cmd.Wait()
}

func (p *Process) awaitReady() {
	p.t.Helper()
	if p.command.Ready == nil {
		return
	}
	Eventually(p.t, p.command.name()+" to be ready", func() error {
		if !p.Running() {
			p.t.Fatalf("%s ended before it was ready (%v):\n%s", p.command.name(), p.Wait(), tail(p.Log(), 5))
		}
		return p.command.Ready()
	})
}

// Pid returns the id of the latest run.
func (p *Process) Pid() int { return p.current.Load().cmd.Process.Pid }

// Running reports whether the latest run has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.current.Load().done:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.current.Load().cmd.Process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		must(p.t, err)
	}
}

// Wait waits for the process to end, and returns nil if its exit status was 0.
// It fails the T after Timeout.
func (p *Process) Wait() error {
	p.t.Helper()
	l := p.current.Load()
	select {
	case <-l.done:
		return l.err
	case <-time.After(Timeout):
		p.t.Fatalf("%s is still running after %v", p.command.name(), Timeout)
		return nil
	}
}

// Stop sends SIGTERM and returns what Wait does.
func (p *Process) Stop() error {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT) // it may have been frozen with SIGSTOP
	return p.Wait()
}

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	<-p.current.Load().done
}

// Restart runs the same command again and waits until it is Ready. A process
// that is still running is killed: call Stop first for a clean restart.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.spawn()
	p.awaitReady()
}

// Log returns the standard output and error of all runs so far.
func (p *Process) Log() string {
	p.t.Helper()
	log, err := os.ReadFile(p.logPath)
	must(p.t, err)
	return string(log)
}

// AwaitLog waits until the log contains text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Eventually(p.t, p.command.name()+" to log "+strconv.Quote(text), func() error {
		running := p.Running() // read first, or a last line could be missed
		switch {
		case strings.Contains(p.Log(), text):
			return nil
		case !running:
			p.t.Fatalf("%s ended (%v) and never logged %q", p.command.name(), p.Wait(), text)
		}
		return errors.New("it has not")
	})
}

func tail(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
