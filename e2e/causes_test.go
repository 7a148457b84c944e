package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/uplink"
)

func TestARebootAndAnOutageHaveTheirCausesEverywhere(t *testing.T) {
	s, root := newStack(t), t.TempDir()
	put := func(name, content string) {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const bootID = "proc/sys/kernel/random/boot_id"
	put(bootID, "first")
	bridge := s.StartBridge()
	agent := s.StartAgentWith([]string{"HOST_ROOT=" + root, "HOST_PROC=" + root + "/proc", "HOST_SYS=" + root + "/sys"}, named(s, "a"))
	shows := func(event, cause, kubernetes, described string) {
		t.Helper()
		awaitPrinted(t, viewer(s, "describe", agent.Name), described)
		sandbox.Eventually(t, cause, func() error {
			found, err := bridge.Query(fmt.Sprintf("last_over_time(outvane_device_event_timestamp_seconds{event=%q,reason=~%q}[1h])", event, cause))
			if len(found) == 0 {
				return fmt.Errorf("history has no such point: %w", err)
			}
			return showsAll(s.Cluster.Kubectl(t, "get", "events", "--field-selector", "involvedObject.name="+agent.Name), kubernetes)
		})
	}
	answered := func(status uplink.Status) bool { return status.Link.Answered }
	agent.Await("an ack", answered)

	agent.Kill()
	put(bootID, "second")
	put("var/lib/systemd/pstore/dmesg-ramoops-0", "Panic#1 Part1\n<0>[ 9.1] Kernel panic - not syncing: Out of memory\x1b[2J\n")
	agent.Restart()
	shows("Rebooted", "KernelPanic", `Warning +Rebooted .* KernelPanic: Out of memory`, `^Last reboot: +KernelPanic: Out of memory\\x1b`)

	agent.Link.Cut()
	agent.Await("the outage", func(status uplink.Status) bool { return !status.Link.Connected })
	agent.Link.Restore()
	const hungUp = "Connection(Closed|Refused)"
	shows("LinkOutage", hungUp, `Warning +LinkOutage .* `+hungUp+`: no connection to the broker for`, `^Last outage: +`+hungUp+` for `)

	put("run/openrc/softlevel", "reboot")
	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	put(bootID, "third")
	agent.Restart()
	shows("Rebooted", "CleanShutdown", `Normal +Rebooted .* CleanShutdown: `, `^Last reboot: +CleanShutdown`)
	if n := strings.Count(agent.Log(), "LinkOutage"); n != 1 {
		t.Errorf("one outage made %d events", n)
	}
}
