//go:build packages

package packages

import (
	"fmt"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/protocol/uplink"
)

func artifact(version, format string) string {
	return fmt.Sprintf("/dists/%s/outvane-agent_%[1]s_linux_amd64.%s", version, format)
}

func TestUpgradeRollbackAndRemovalKeepEverything(t *testing.T) {
	// Debian's rpm has an empty database, which lacks even /bin/sh.
	for format, manager := range map[string]struct{ install, rollBack, remove string }{
		"deb": {"dpkg --refuse-downgrade -i ", "dpkg -i ", "dpkg -r outvane-agent"},
		"rpm": {"rpm --nodeps -U ", "rpm --nodeps -U --oldpackage ", "rpm -e outvane-agent"},
	} {
		t.Run(format, func(t *testing.T) {
			s := bootSystemd(t)
			s.write("/etc/outvane/bundle.yaml", enrol(t, "pi-01"))
			s.run(manager.install + artifact(older, format))
			s.awaitAgent("connects with no other step", connected)
			equal(t, "UnitFileState", s.unit("UnitFileState"), "enabled")

			s.configure("interval: 1s")
			s.run("systemctl restart outvane-agent")
			const files = "sha256sum /etc/outvane/agent.yaml /etc/outvane/bundle.yaml"
			sums := s.run(files)
			// No bridge runs, so every record stays in the buffer.
			last := s.awaitAgent("buffers", func(s uplink.Status) bool { return s.Buffer.Pending >= 5 })

			for _, step := range []struct{ name, script, version string }{
				{"an upgrade", manager.install + artifact(newer, format), newer},
				{"a rollback", manager.rollBack + artifact(older, format), older},
				{"removal and a new install", manager.remove + `
					test ! -e /usr/bin/outvane-agent
					test "$(systemctl is-active outvane-agent)" = inactive
					test -z "$(find /etc/systemd -name 'outvane*')"
					` + manager.install + artifact(newer, format), newer},
			} {
				s.run(step.script)
				now := s.awaitAgent("runs after "+step.name, func(s uplink.Status) bool { return connected(s) && s.AgentVersion == step.version })
				equal(t, "after "+step.name+", the device", now.Device, "pi-01")
				equal(t, "after "+step.name+", the files", s.run(files), sums)
				equal(t, "after "+step.name+", UnitFileState", s.unit("UnitFileState"), "enabled")
				if b := now.Buffer; b.Pending < last.Buffer.Pending || b.Pending != b.Produced {
					t.Errorf("%s turned the buffer from %+v into %+v", step.name, last.Buffer, b)
				}
				last = now
			}

			s.run("systemctl disable --now outvane-agent; " + manager.rollBack + artifact(older, format))
			equal(t, "an agent that was switched off", s.unit("UnitFileState")+" "+s.unit("ActiveState"), "disabled inactive")
		})
	}
}

func TestPurgeLeavesNothing(t *testing.T) {
	s := bootSystemd(t)
	b, err := bundle.Parse([]byte(enrol(t, "pi-01")))
	must(t, err)
	s.write("/etc/outvane/device.key", b.Key)
	b.Key, b.KeyFile = "", "/etc/outvane/device.key"
	text, err := b.Encode()
	must(t, err)
	s.write("/etc/outvane/bundle.yaml", string(text))

	s.run("dpkg -i " + artifact(newer, "deb"))
	s.awaitAgent("connects with a key of its own", connected)
	s.run("dpkg --purge outvane-agent")
	equal(t, "what is left", s.run("find /etc /usr /var /run/outvane* -name '*outvane*' 2>/dev/null || true"), "")
}

func TestTheTarballHasWhatAServiceNeeds(t *testing.T) {
	names := output(t, "tar", "-tzf", dists+strings.TrimPrefix(artifact(newer, "tar.gz"), "/dists"))
	for _, name := range []string{"outvane-agent.service", "outvane-root-readings.service", "outvane-root-readings.timer", "outvane-prepare", "outvane-agent.openrc"} {
		if !strings.Contains(names, "/"+name) {
			t.Errorf("%s is not among:\n%s", name, names)
		}
	}
}

func TestTheBundleMayComeAfterThePackage(t *testing.T) {
	s := bootSystemd(t)
	if out := s.run("dpkg -i " + artifact(newer, "deb")); !strings.Contains(out, "waits for a bundle") {
		t.Errorf("dpkg printed:\n%s", out)
	}
	s.await("systemctl show --value -p SubState outvane-agent", "auto-restart")
	// A trial run as root leaves a buffer that the service could not open.
	s.write("/etc/outvane/bundle.yaml.new", enrol(t, "pi-01"))
	s.run(`outvane-agent --bundle /etc/outvane/bundle.yaml.new --socket /tmp/trial.sock 2>/dev/null &
		until [ -e /tmp/trial.sock ]; do sleep 0.1; done
		kill $!; wait
		mv /etc/outvane/bundle.yaml.new /etc/outvane/bundle.yaml`)
	equal(t, "the buffer's error", s.awaitAgent("connects", connected).BufferError, "")
	equal(t, "the bundle", s.run("stat -c '%U %a' /etc/outvane/bundle.yaml"), "outvane 600")
}

func TestInstallIntoAnImageStartsAtBoot(t *testing.T) {
	s := boot(t, nil, "sh", "-c", "until [ -e /go ]; do sleep 0.1; done; exec /lib/systemd/systemd")
	s.write("/root/pi-01.yaml", enrol(t, "pi-01"))
	s.run("sh /dists/$1/install.sh --bundle /root/pi-01.yaml /dists/$1; test ! -e /var/lib/outvane; touch /go", newer)
	equal(t, "the device", s.awaitAgent("connects", connected).Device, "pi-01")
}

// Debian has no apk, so this does by hand what apk would, with the real package and the real OpenRC.
func TestTheAPKRunsUnderOpenRC(t *testing.T) {
	s := boot(t, nil, "sh", "-c", "sleep infinity & wait")
	s.write("/etc/outvane/bundle.yaml", enrol(t, "pi-01"))
	s.run(`useradd --system outvane # Debian's BusyBox has no adduser
		rm /etc/runlevels/sysinit/* # they are for real hardware
		openrc sysinit
		openrc default`)
	const extract = `tar -C / --ignore-zeros --warning=no-unknown-keyword --keep-directory-symlink -xzf "$1"; shift; `

	s.run(extract+`sh /.post-install "$@"`, artifact(older, "apk"), older)
	before := s.awaitAgent("connects", func(s uplink.Status) bool { return connected(s) && s.Buffer.Pending > 0 })
	equal(t, "the socket", s.run("stat -c '%U:%G %a' /run/outvane/agent.sock"), "outvane:outvane 660")
	s.run("test -L /etc/runlevels/default/outvane-agent; test ! -e /usr/bin/outvane-nvml")

	s.run(extract+`sh /.post-upgrade "$@"`, artifact(newer, "apk"), newer, older)
	after := s.awaitAgent("was upgraded", func(s uplink.Status) bool { return connected(s) && s.AgentVersion == newer })
	if after.Device != "pi-01" || after.Buffer.Pending < before.Buffer.Pending {
		t.Errorf("the upgrade turned %+v into %+v", before, after)
	}
	s.run("test -d /run/outvane-root; test -e /run/outvane-pstore/done")
	s.run("sh /.pre-deinstall; test ! -e /run/outvane-root; test ! -e /run/outvane-pstore; test ! -e /run/outvane/agent.sock; test ! -L /etc/runlevels/default/outvane-agent")
}
