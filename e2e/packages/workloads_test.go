//go:build packages

package packages

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// crasher fails until it has run as often as /run/NAME.crashes says, and then runs for good.
const crasher = `[Unit]
StartLimitIntervalSec=0
[Service]
Restart=always
RestartSec=0.2
ExecStart=/bin/sh -c 'echo >>/run/%N.runs; [ $(wc -l </run/%N.runs) -gt $(cat /run/%N.crashes) ] && exec sleep infinity; echo "no camera on port 7"; exit 3'
`

// awaitCondition waits until the agent's condition of that type has the value and the reason, and returns its message.
func (s *system) awaitCondition(conditionType, value, reason string) (message string) {
	s.t.Helper()
	s.awaitAgent(fmt.Sprintf("has %s=%s for %s", conditionType, value, reason), func(status uplink.Status) bool {
		return slices.ContainsFunc(status.Conditions, func(c topics.Condition) bool {
			message = c.Message
			return c.Type == conditionType && c.Value() == value && c.Reason == reason
		})
	})
	return message
}

func awaitText(t *testing.T, what string, show func() (string, error), patterns ...string) (text string) {
	t.Helper()
	sandbox.Eventually(t, what, func() (err error) {
		text, err = show()
		for _, pattern := range patterns {
			if err == nil && !regexp.MustCompile(pattern).MatchString(text) {
				err = fmt.Errorf("%s is not in:\n%s", pattern, text)
			}
		}
		return err
	})
	return text
}

func TestUnitsThatCrashLoopWhileTheLinkIsDownAreNamedAfterwards(t *testing.T) {
	fleet := newStack(t)
	fleet.Cluster = cluster.Start(t, cluster.Options{})
	fleet.StartBridge()
	link, tool := sandbox.StartProxy(t, fleet.Broker.Addr), sandbox.Build(t, "outvane")
	s := bootSystemd(t)
	for _, name := range []string{"app-recovers", "app-stopped", "app-goes-on", "unwatched"} {
		s.write("/etc/systemd/system/"+name+".service", crasher)
	}
	s.write("/etc/systemd/system/outvane-agent.service.d/journal.conf", "[Service]\nSupplementaryGroups=systemd-journal\n")
	s.run("dpkg -i " + artifact(newer, "deb"))
	s.configure("name: box\ninterval: 1s\nunits: [app-*]\npublishUnitLogs: true\nthresholds: {clearAfter: 2s}\nbroker: " + fleet.Broker.URLVia(link))
	s.run("systemctl restart outvane-agent")
	fleet.AwaitReason("box", topics.EdgeReady)
	s.awaitCondition(topics.UnitFailed, "False", "NoUnitFailed")

	link.Cut()
	fleet.AwaitReason("box", v1alpha1.ReasonLinkLost)
	began := time.Now().Truncate(time.Second)
	s.run("cd /run; echo 7 >app-recovers.crashes; echo 4 >app-stopped.crashes; echo 5 >unwatched.crashes; systemctl start app-recovers unwatched")
	s.await("wc -l </run/app-recovers.runs", "8")
	// Once it is stopped, systemd unloads it and forgets its count.
	s.run("systemctl start app-stopped; until [ $(cat /run/app-stopped.runs | wc -l) = 5 ]; do sleep 0.1; done; systemctl stop app-stopped")
	s.await(`journalctl -o cat -u outvane-agent | grep -oE 'unit app-(recovers.service crash-looped, with 7|stopped.service)[^"]*; [a-z]+ at' | cut -d' ' -f2 | sort -u | xargs`, "app-recovers.service app-stopped.service")
	ended := time.Now()
	s.run("systemctl restart outvane-agent")
	s.awaitCondition(topics.UnitFailed, "False", "NoUnitFailed")
	s.run("echo 100000 >/run/app-goes-on.crashes; systemctl start app-goes-on")
	s.awaitCondition(topics.UnitFailed, "True", "CrashLooping")
	link.Restore()

	const at = `\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \w+`
	named := []string{
		`unit app-recovers.service crash-looped, with 7 restarts from ` + at + ` to ` + at + `, exit code 3; running at ` + at,
		`unit app-stopped.service crash-looped, with 4 restarts from ` + at + ` to ` + at + `, exit code 3; stopped at ` + at,
		`app-goes-on.service: crash-looped, with \d+ restarts from ` + at,
	}
	outvane := func(args ...string) func() (string, error) {
		return func() (string, error) {
			return sandbox.Command{Path: tool, Args: append([]string{"describe", "box", "--broker", fleet.Broker.URL}, args...)}.Output(t)
		}
	}
	const logged = `Its log: .*no camera on port 7`
	texts := []string{
		awaitText(t, "outvane describe, with no cluster", outvane("--kubernetes=false"),
			append(named, `app-recovers.service is running, .*7 restarts`, `app-goes-on.service is crash-looping, .*exit code 3 at`)...),
		awaitText(t, "outvane describe", outvane("--kubeconfig", fleet.Cluster.Kubeconfig), append(named, logged)...),
		awaitText(t, "kubectl describe", func() (string, error) { return fleet.Cluster.TryKubectl(t, "describe", "edgedevice", "box") },
			append(named, logged, `Name: +app-stopped.service\s+Restarts: +4\s+Since: `, `Problems: +.*UnitFailed`)...),
	}
	for _, text := range texts {
		if t.Log(text); strings.Contains(text, "unwatched") {
			t.Error("a unit that no pattern names is shown")
		}
	}
	device, err := fleet.Device("box")
	must(t, err)
	for _, f := range device.Status.WorkloadFaults[:2] {
		if f.Since.Time.Before(began) || f.LastRestart.Before(f.Since) || f.Ended.Before(f.LastRestart) || f.Ended.After(ended) {
			t.Errorf("the times of %+v are not in order between %v and %v", f, began, ended)
		}
	}
}

func unitStates(r topics.Readings) string {
	var words []string
	for _, u := range r.Units {
		words = append(words, u.Name+"="+u.State+exitAndRestarts(u.LastExitCode, u.Restarts))
	}
	return strings.Join(words, " ")
}

func exitAndRestarts(exit, restarts *int64) (text string) {
	if exit != nil {
		text += ",exit" + strconv.FormatInt(*exit, 10)
	}
	if restarts != nil && *restarts > 0 {
		text += ",restarts" + strconv.FormatInt(*restarts, 10)
	}
	return text
}

func TestUnitsAreReadAsSystemdHasThem(t *testing.T) {
	s := startService(t, `cd /etc/systemd/system
		printf '[Service]\nExecStart=/bin/sleep infinity\nRestart=always\nRestartSec=0.1\n[Install]\nAlias=nickname.service\n' >real.service
		printf '[Service]\nExecStart=/bin/true\n' >idle.service
		printf '[Unit]\nStartLimitBurst=4\nStartLimitIntervalSec=1h\n[Service]\nExecStart=/bin/sh -c "echo password; exit 9"\nRestart=always\n' >'7\x2dup.service'
		systemctl enable --now real`,
		`units: [nickname, idle, typo, 'bad@@name@', '7\x2d*', dbus.socket]`+"\nthresholds: {clearAfter: 1s}")
	const rest = "bad@@name@.service=missing dbus.socket=running idle.service=stopped real.service=running%s typo.service=missing"
	s.awaitReadings(fmt.Sprintf(rest, ""), unitStates)
	s.awaitReadings("a figure for the CPU", func(r topics.Readings) string {
		if slices.ContainsFunc(r.Units, func(u topics.Unit) bool { return u.Name == "real.service" && u.CPUCores != nil }) {
			return "a figure for the CPU"
		}
		return "none"
	})

	// It runs again before any sample, and systemd has then forgotten how it ended.
	s.run(`systemctl daemon-reexec; systemctl kill --signal=SEGV real; systemctl start '7\x2dup'`)
	s.awaitReadings(`7\x2dup.service=failed,exit9,restarts4 `+fmt.Sprintf(rest, ",exit139,restarts1"), unitStates)
	if message := s.awaitCondition(topics.UnitFailed, "True", "Failed"); !strings.HasPrefix(message, `7\x2dup.service: failed after 4 restarts`) {
		t.Errorf("the message is %q", message)
	}
	for _, payload := range s.tap.Payloads("box", topics.KindEvent) {
		var event topics.Event
		must(t, json.Unmarshal(payload, &event))
		equal(t, "lines of a log, with no leave to publish them", len(event.Log), 0)
	}

	s.run("systemctl stop dbus.socket dbus.service")
	s.awaitCondition(topics.UnitFailed, "Unknown", topics.ReadingMissing)
	s.awaitReadings("", unitStates)
	s.run("systemctl reset-failed; systemctl start dbus.socket dbus.service")
	s.awaitCondition(topics.UnitFailed, "False", "NoUnitFailed")
	s.run("systemctl stop dbus.socket dbus.service")
	s.awaitCondition(topics.UnitFailed, "Unknown", topics.NoAnswer)
}

func TestAPressuresEventNamesOtherUsersProcesses(t *testing.T) {
	s := startService(t, `cp /bin/dd /usr/local/bin/glutton
		systemd-run sh -c 'glutton if=/dev/zero bs=64M count=1 status=none | sleep infinity'
		until [ "$(cat /proc/*/comm | grep -c glutton)" = 1 ]; do sleep 0.1; done`, "thresholds: {memoryUsedPercent: 0.01, hysteresisPercent: 0}")
	sandbox.Eventually(t, "MemoryPressure's event", func() error {
		for _, payload := range s.tap.Payloads("box", topics.KindEvent) {
			var e topics.Event
			if must(t, json.Unmarshal(payload, &e)); len(e.Processes) > 0 {
				equal(t, "the top process", e.Condition.Type+" "+e.Processes[0].Name, "MemoryPressure glutton")
				equal(t, "whether it has an argument", strings.Contains(string(payload), "/dev/zero"), false)
				return nil
			}
		}
		return fmt.Errorf("the events are %s", s.tap.Payloads("box", topics.KindEvent))
	})
}

func TestACheckCanPing(t *testing.T) {
	s := bootSystemd(t, "OWN_NETWORK=yes")
	equal(t, "the groups that may ping, at first", s.run("xargs </proc/sys/net/ipv4/ping_group_range"), "1 0")
	s.run("dpkg -i " + artifact(newer, "deb"))
	s.configure("name: box\ninterval: 1s\nbroker: mqtt://127.0.0.1:1\nchecks: [{name: Pings, command: [ping, -c, '1', 127.0.0.1]}]")
	s.run("systemctl restart outvane-agent")
	equal(t, "the groups that may ping", s.run("xargs </proc/sys/net/ipv4/ping_group_range"), s.run("echo $(id -g outvane) $(id -g outvane)"))
	s.awaitCondition("Pings", "True", "CheckPassed")

	s.run("dpkg -r outvane-agent")
	equal(t, "the groups that may ping, after a removal", s.run("xargs </proc/sys/net/ipv4/ping_group_range"), "1 0")

	s.run("echo 7 9 >/proc/sys/net/ipv4/ping_group_range; dpkg -i " + artifact(newer, "deb") + "; systemctl restart outvane-agent")
	equal(t, "a range that somebody has chosen", s.run("xargs </proc/sys/net/ipv4/ping_group_range"), "7 9")
	s.awaitCondition("Pings", "False", "CheckFailed") // so ping has gained no capability
	s.run("dpkg -r outvane-agent")
	equal(t, "a chosen range, after a removal", s.run("xargs </proc/sys/net/ipv4/ping_group_range"), "7 9")
}
