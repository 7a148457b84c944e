package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/topics"
)

// viewer is outvane, told of the stack's broker and fleet. Its home is empty,
// so it finds a cluster only if args name one.
func viewer(s *stack.Stack, args ...string) sandbox.Command {
	return sandbox.Command{
		Path: sandbox.Build(s.T, "outvane"), Args: args,
		Env: []string{"OUTVANE_BROKER=" + s.Broker.URL, "OUTVANE_FLEET=" + s.Fleet},
	}
}

// showsAll says which of the patterns text lacks. In them, ^ and $ are the ends of a line.
func showsAll(text string, patterns ...string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			return fmt.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
	return nil
}

// awaitPrinted runs a command until it prints all of the patterns.
func awaitPrinted(t *testing.T, command sandbox.Command, patterns ...string) (out string) {
	t.Helper()
	sandbox.Eventually(t, command.String(), func() (err error) {
		if out, err = command.Output(t); err != nil {
			return err
		}
		return showsAll(out, patterns...)
	})
	t.Logf("%s\n%s", command, out)
	return out
}

func awaitStreamed(t *testing.T, p *sandbox.Process, patterns ...string) {
	t.Helper()
	sandbox.Eventually(t, "the stream", func() error { return showsAll(p.Log(), patterns...) })
}

// leaveGhost retains the messages of a device that is not there, as a broker does after a crash.
func leaveGhost(t *testing.T, s *stack.Stack, name string) {
	t.Helper()
	for kind, payload := range map[topics.Kind]string{
		topics.KindPresence: `{"online":true,"reason":"Connected","connectionId":"c","runId":"r"}`,
		topics.KindState: `{"agentVersion":"\u001b]0;forged\u0007","heartbeatSeconds":1,"conditions":[
			{"type":"DiskPressure","status":true,"reason":"Full","message":"full\nState: forged\u009b2J"}]}`,
	} {
		args := []string{"-L", s.Broker.URL + "/" + s.Topic(name, kind), "-q", "1", "-r", "-m", payload}
		if _, err := (sandbox.Command{Path: sandbox.Tool(t, "mosquitto_pub"), Args: args}).Output(t); err != nil {
			t.Fatal(err)
		}
	}
}

// cameraCheck returns an agent's config with a check that gates Ready, and the switch for that check.
func cameraCheck(t *testing.T) (config string, plug func(in bool)) {
	camera := sandbox.WriteFile(t, "camera", "x")
	config = sandbox.WriteFile(t, "agent.yaml", "checks: [{name: Camera, command: [test, -s, "+camera+"], period: 100ms, gatesReady: true}]")
	return config, func(in bool) {
		if err := os.WriteFile(camera, map[bool][]byte{true: []byte("x")}[in], 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// screen is a program on a pseudo-terminal of 80 columns, with an emulator to read it.
type screen struct {
	t      *testing.T
	cmd    *exec.Cmd
	master *os.File
	ended  chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
	raw      strings.Builder
}

func openScreen(t *testing.T, command sandbox.Command, env ...string) *screen {
	t.Helper()
	s := &screen{t: t, cmd: exec.Command(command.Path, command.Args...), emulator: vt.NewEmulator(80, 24), ended: make(chan struct{})}
	s.cmd.Env = append(append(env, "TERM=xterm-256color", "HOME="+t.TempDir()), command.Env...)
	var err error
	if s.master, err = pty.StartWithSize(s.cmd, &pty.Winsize{Cols: 80, Rows: 24}); err != nil {
		t.Fatal(err)
	}
	// Each copy ends with an error when the other side closes.
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(io.Discard, s.emulator) }) // its answers to queries
	copying.Go(func() {
		_, _ = io.Copy(s, s.master)
		_ = s.cmd.Wait() // quit reads the status
		close(s.ended)
	})
	t.Cleanup(func() {
		_ = s.cmd.Process.Kill() // it may have ended
		<-s.ended
		s.emulator.InputPipe().(io.Closer).Close()
		copying.Wait()
		s.master.Close()
	})
	return s
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.raw.Write(p)
	return s.emulator.Write(p)
}

func (s *screen) press(keys string) {
	if _, err := s.master.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
}

func (s *screen) await(patterns ...string) {
	s.t.Helper()
	sandbox.Eventually(s.t, "the screen", func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return showsAll(s.emulator.String(), patterns...)
	})
}

// quit presses a key that must end the program cleanly, and returns all that it wrote.
func (s *screen) quit(key string) string {
	s.t.Helper()
	s.press(key)
	sandbox.Eventually(s.t, "the program ends", func() error {
		select {
		case <-s.ended:
			return nil
		default:
			return fmt.Errorf("it still runs after %q", key)
		}
	})
	if !s.cmd.ProcessState.Success() || s.emulator.IsAltScreen() {
		s.t.Errorf("it ended with %v; still on the alternate screen: %t", s.cmd.ProcessState, s.emulator.IsAltScreen())
	}
	return s.raw.String()
}
