package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// gone checks that a process has ended. It may be a zombie: not every init reaps.
func gone(pid int) func() error {
	return func() error {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err == nil && !strings.Contains(string(stat), ") Z ") {
			return fmt.Errorf("it lives: %s", stat)
		}
		return nil
	}
}

// loggedPid waits for a process to print "pid N." and returns N.
func loggedPid(t *testing.T, p *Process) int {
	t.Helper()
	p.AwaitLog(".\n")
	pid, err := strconv.Atoi(strings.Trim(p.Log(), "pid .\n"))
	must(t, err)
	return pid
}

func TestStopGivesTheExitStatusAndRestartKeepsTheLog(t *testing.T) {
	p := Start(t, "sh", "-c", `trap "echo bye; exit 3" TERM; echo hello $$; while :; do sleep 1 & wait; done`)
	first := p.Pid()
	p.AwaitLog("hello")
	if exit, ok := errors.AsType[*exec.ExitError](p.Stop()); !ok || exit.ExitCode() != 3 {
		t.Fatalf("Stop gave %v, want exit status 3", exit)
	}
	p.Restart()
	p.AwaitLog(fmt.Sprintf("hello %d\nbye\nhello %d\n", first, p.Pid()))
}

func TestKillEndsTheWholeGroup(t *testing.T) {
	p := Start(t, "sh", "-c", `sleep 600 & echo pid $!.; wait`)
	grandchild := loggedPid(t, p)
	p.Kill()
	Eventually(t, "the grandchild to end", gone(grandchild))
}

func TestABrokerDiesWithItsParent(t *testing.T) {
	if os.Getenv("SANDBOX_PARENT") != "" {
		b := StartBroker(t, BrokerOptions{})
		fmt.Printf("pid %d.\n", b.Pid())
		t.Fatalf("the broker ended first: %v", b.Wait())
	}
	self, err := os.Executable()
	must(t, err)
	parent := Command{
		Path: self,
		Args: []string{"-test.run=^" + t.Name() + "$"},
		Env:  []string{"SANDBOX_PARENT=1", "TMPDIR=" + t.TempDir()},
		Dir:  Root(t),
	}.Start(t)
	broker := loggedPid(t, parent)
	parent.Kill()
	Eventually(t, "the broker to end", gone(broker))
}

func TestAChildSeesNoneOfTheUsersSettings(t *testing.T) {
	for _, name := range []string{"KUBECONFIG", "OUTVANE_BROKER", "https_proxy", "KUBERNETES_SERVICE_HOST", "HOME"} {
		t.Setenv(name, "ambient")
	}
	out, err := Command{Path: "env", Env: []string{"OUTVANE_FLEET=given"}}.Output(t)
	must(t, err)
	if strings.Contains(out, "=ambient") || !strings.Contains(out, "OUTVANE_FLEET=given") {
		t.Errorf("the environment is:\n%s", out)
	}
}

func TestFreeAddrNeverRepeats(t *testing.T) {
	seen := map[string]bool{}
	for range 600 { // enough for chance alone to repeat one
		addr := FreeAddr(t)
		if seen[addr] {
			t.Fatalf("%s was given twice", addr)
		}
		seen[addr] = true
	}
}
