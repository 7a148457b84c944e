//go:build packages

package packages

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// service is the packaged agent under systemd, and a subscriber to its samples and events.
type service struct {
	*system
	tap *stack.Tap
}

// startService runs the script first, to give the system its hardware.
func startService(t *testing.T, script, settings string) service {
	t.Helper()
	fleet := newStack(t)
	s := service{bootSystemd(t), fleet.Tap(fleet.Topic("box", topics.KindSample), fleet.Topic("box", topics.KindEvent))}
	s.run(script)
	s.run("dpkg -i " + artifact(newer, "deb"))
	s.configure("name: box\ninterval: 1s\ndelivery: broker\nbroker: " + fleet.Broker.URL + "\n" + settings)
	s.run("systemctl restart outvane-agent")
	return s
}

// awaitReadings waits until show makes want of the newest sample.
func (s service) awaitReadings(want string, show func(topics.Readings) string) {
	s.t.Helper()
	sandbox.Eventually(s.t, "a sample with "+want, func() error {
		var sample topics.Sample
		if payloads := s.tap.Payloads("box", topics.KindSample); len(payloads) > 0 {
			must(s.t, json.Unmarshal(payloads[len(payloads)-1], &sample))
		}
		if got := show(sample.Readings); got != want {
			return fmt.Errorf("it has %s", got)
		}
		return nil
	})
}

func TestTheUnitSeesTheHostsFileSystems(t *testing.T) {
	// An overlay with a source under /dev counts as a disk, and has the size of the tmpfs beneath it.
	const disk = `disk() {
		mkdir -p /var/disk$1 && mount -t tmpfs -o size=$2 tmpfs /var/disk$1 && cd /var/disk$1 && mkdir lower upper work &&
		mount -t overlay -o lowerdir=$PWD/lower,upperdir=$PWD/upper,workdir=$PWD/work /dev$1 $1
	}
	`
	s := startService(t, disk+"disk /home 8m; disk /tmp 16m; disk /srv 32m", "")
	mounts := func(r topics.Readings) string {
		var words []string
		for _, fs := range r.Filesystems {
			if fs.Mount == "/dists" { // the test's own packages
				continue
			}
			if words = append(words, fs.Mount); fs.Mount != "/" {
				words = append(words, fmt.Sprint(fs.TotalBytes>>20, "Mi"))
			}
			if fs.ReadOnly {
				words = append(words, "read-only")
			}
		}
		return strings.Join(words, " ")
	}
	s.awaitReadings("/ /home 8Mi /srv 32Mi /tmp 16Mi", mounts)
	equal(t, "the agent's own view of /srv", s.run("findmnt -N $1 -no VFS-OPTIONS /srv | cut -d, -f1", s.unit("MainPID")), "ro")

	s.run(disk + "disk /mnt 4m; mount -o remount,ro /srv; umount /home")
	s.awaitReadings("/ /mnt 4Mi /srv 32Mi read-only /tmp 16Mi", mounts)
}

func TestTheUnitReadsGPUsSensorsAndTheClock(t *testing.T) {
	stub := filepath.Join(sandbox.Root(t), "hw", "testdata", "nvml_stub.c")
	output(t, "gcc", "-shared", "-fPIC", `-DCONTROL="/run/outvane"`, "-o", filepath.Join(dists, "libnvidia-ml.so.1"), stub)
	s := startService(t, `
		cp /dists/libnvidia-ml.so.1 /usr/lib/
		mount -t tmpfs module /sys/module
		mkdir /sys/module/nvidia
		mknod -m 660 /dev/nvidiactl c 1 3
		chgrp video /dev/nvidiactl
		mount -t tmpfs class /sys/class
		mkdir -p /sys/class/thermal/thermal_zone0
		cd /sys/class/thermal/thermal_zone0
		echo cpu-thermal >type
		echo 47000 >temp`, `
checks:
  - {name: GPUOpens, command: [sh, -c, "echo >/dev/nvidiactl"]}
  - {name: TmpIsWritable, command: [touch, /tmp/x]}`)

	s.awaitReadings("2 GPUs at 61, cpu-thermal at 47, a clock, a CPU and PIDs", func(r topics.Readings) string {
		if len(r.GPUs) == 0 || r.GPUs[0].Celsius == nil || len(r.Temperatures) == 0 || r.ClockSynchronized == nil || r.CPU == nil || r.PIDs == nil {
			return fmt.Sprintf("%+v", r)
		}
		return fmt.Sprintf("%d GPUs at %v, %s at %v, a clock, a CPU and PIDs", len(r.GPUs), *r.GPUs[0].Celsius, r.Temperatures[0].Sensor, r.Temperatures[0].Celsius)
	})
	s.awaitAgent("opens the GPU, but cannot write to /tmp", func(status uplink.Status) bool {
		has := func(name string, passes bool) bool {
			return slices.ContainsFunc(status.Conditions, func(c topics.Condition) bool { return c.Type == name && c.Status == passes })
		}
		return has("GPUOpens", true) && has("TmpIsWritable", false)
	})
	s.run("systemctl stop outvane-agent")
	equal(t, "Result", s.unit("Result"), "success")
	const warnings = `journalctl -o cat -u outvane-agent | grep -E '"level":"(warn|error)"' | grep `
	equal(t, "warnings with the failing check's output", s.run(warnings+`-c '"check":"TmpIsWritable".*Read-only file system'`), "1")
	equal(t, "other warnings", s.run(warnings+`-v '"check":"TmpIsWritable"' || true`), "")
}

func TestTheUnitIsHardenedAndWatched(t *testing.T) {
	s := startService(t, `mkdir /etc/systemd/system/outvane-agent.service.d
		printf '[Service]\nWatchdogSec=10\nRestartSec=0.5\nTimeoutAbortSec=1\n' >/etc/systemd/system/outvane-agent.service.d/quick.conf`, "")
	// The restart has returned, so the agent has said that it is ready.
	s.run("curl -fsS --unix-socket /run/outvane/agent.sock http://localhost/v1/status")
	equal(t, "systemd-analyze verify", s.run("systemd-analyze verify outvane-agent.service 2>&1"), "")
	t.Log(s.run("systemd-analyze security --threshold 30 outvane-agent.service | tail -n 1"))

	pid := s.unit("MainPID")
	equal(t, "the process", s.run(`stat -c %U /proc/$1; grep -E '^(CapPrm|CapBnd|NoNewPrivs|Seccomp):' /proc/$1/status | tr -d '\t'`, pid),
		"outvane\nCapPrm:0000000000000000\nCapBnd:0000000000002000\nNoNewPrivs:1\nSeccomp:2")
	equal(t, "the socket", s.run("stat -c '%U:%G %a' /run/outvane /run/outvane/agent.sock"), "outvane:outvane 750\noutvane:outvane 660")

	s.run("setpriv --reuid outvane --regid outvane --clear-groups sh -ec 'cat /run/outvane-pstore/done; ls /run/outvane-root; systemctl show -p SystemState'")

	fed := s.unit("WatchdogTimestampMonotonic")
	s.await("test $(systemctl show --value -p WatchdogTimestampMonotonic outvane-agent) -gt "+fed+" && systemctl show --value -p MainPID outvane-agent", pid)
	frozen := s.awaitAgent("connects", connected)
	s.run("kill -STOP " + pid)
	s.await("journalctl -u outvane-agent | grep -c 'Watchdog timeout'", "1")
	s.awaitAgent("has replaced the frozen one", func(now uplink.Status) bool { return now.RunID != frozen.RunID })
}

func TestTheBufferMovesAsTheManualSays(t *testing.T) {
	s := startService(t, "", "")
	dropIn := output(t, "sed", "-n", "/^```ini$/,/^```$/{/```/!p}", filepath.Join(sandbox.Root(t), "docs", "reference", "packages.md"))
	s.write("/etc/systemd/system/outvane-agent.service.d/override.conf", dropIn)
	s.run("install -d -o outvane /data/outvane; systemctl daemon-reload; systemctl restart outvane-agent")
	equal(t, "the buffer's error", s.awaitAgent("connects", connected).BufferError, "")
	s.run("systemctl stop outvane-agent; test -s /data/outvane/buffer.db")
}
