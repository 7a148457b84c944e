//go:build packages

package packages

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/protocol/uplink"
)

// system is a throwaway Debian in namespaces of its own. It sees [dists] as /dists.
type system struct {
	t       *testing.T
	unshare *sandbox.Process
}

// bootSystemd returns a system that the real systemd runs.
func bootSystemd(t *testing.T, env ...string) *system {
	t.Helper()
	s := boot(t, env, "/lib/systemd/systemd")
	s.await("systemctl is-active multi-user.target", "active")
	return s
}

func boot(t *testing.T, env []string, init ...string) *system {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("booting a system needs root")
	}
	script, err := filepath.Abs("testdata/boot.sh")
	must(t, err)
	args := []string{"sh", script, filepath.Join(sandbox.Root(t), ".tools", "debian"), t.TempDir(), dists, newCgroup(t)}
	s := &system{t, sandbox.Start(t, "env", slices.Concat(env, args, init)...)}
	s.unshare.AwaitLog("booted") // a process that entered sooner could become PID 1
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := s.try("journalctl --no-pager -n 60; tail /var/log/outvane-agent.log")
			t.Log(log)
		}
	})
	return s
}

// newCgroup makes a child of our own control group, for systemd to manage.
func newCgroup(t *testing.T) string {
	t.Helper()
	own := output(t, "sed", "-n", "s/^0:://p", "/proc/self/cgroup")
	top, err := os.MkdirTemp(output(t, "findmnt", "--first-only", "-n", "-t", "cgroup2", "-o", "TARGET")+own, "outvane-")
	must(t, err)
	t.Cleanup(func() {
		sandbox.Eventually(t, "the system's processes to end", func() error {
			var groups []string
			err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					groups = append(groups, path)
				}
				return err
			})
			for _, group := range slices.Backward(groups) {
				err = os.Remove(group)
			}
			return err
		})
	})
	return top
}

// try runs a script as the system's root. The first line makes sure that it never runs on this machine's.
func (s *system) try(script string, args ...string) (string, error) {
	s.t.Helper()
	ns := fmt.Sprintf("/proc/%d/ns/", s.unshare.Pid())
	enter := []string{"--mount=" + ns + "mnt", "--pid=" + ns + "pid_for_children", "--uts=" + ns + "uts", "--ipc=" + ns + "ipc", "--net=" + ns + "net"}
	out, err := sandbox.Command{
		Path: "nsenter", Args: slices.Concat(enter, []string{"/bin/sh", "-ec", "test -e /throwaway\n" + script, "sh"}, args),
		Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "TMPDIR=/tmp"},
	}.Output(s.t)
	return strings.TrimSpace(out), err
}

func (s *system) run(script string, args ...string) string {
	s.t.Helper()
	out, err := s.try(script, args...)
	if err != nil {
		s.t.Fatalf("%v\n%s", err, out)
	}
	return out
}

func (s *system) await(script, want string) {
	s.t.Helper()
	sandbox.Eventually(s.t, script+" to print "+want, func() error {
		if got, err := s.try(script); got != want {
			return fmt.Errorf("it prints %q (%w)", got, err)
		}
		return nil
	})
}

// write makes a file as a careful root would: for its eyes only.
func (s *system) write(path, content string) {
	s.t.Helper()
	s.run(`printf %s "$2" | install -D -m 600 /dev/fd/0 "$1"`, path, content)
}

// configure adds lines to the agent's settings.
func (s *system) configure(lines string) {
	s.t.Helper()
	s.run(`echo "$1" >>/etc/outvane/agent.yaml`, lines)
}

// unit returns one property of the agent's service.
func (s *system) unit(property string) string {
	s.t.Helper()
	return s.run("systemctl show --value -p " + property + " outvane-agent")
}

// awaitAgent waits until check accepts the status on the packaged socket, and returns it.
func (s *system) awaitAgent(what string, check func(uplink.Status) bool) (status uplink.Status) {
	s.t.Helper()
	sandbox.Eventually(s.t, "an agent that "+what, func() error {
		reply, err := s.try("curl -fsS --unix-socket /run/outvane/agent.sock http://localhost/v1/status")
		if status = (uplink.Status{}); err == nil {
			err = json.Unmarshal([]byte(reply), &status)
		}
		if err == nil && !check(status) {
			err = fmt.Errorf("its status is %s", reply)
		}
		return err
	})
	return status
}

func connected(s uplink.Status) bool { return s.Link.Connected }

// enrol starts a broker that demands a certificate, and returns a bundle that it accepts.
func enrol(t *testing.T, device string) string {
	t.Helper()
	pki := sandbox.NewPKI(t)
	broker, cert := sandbox.StartBroker(t, sandbox.BrokerOptions{TLS: pki, ClientCerts: true}), pki.Client(device)
	text, err := bundle.Bundle{
		Format: bundle.Format, Broker: broker.URL,
		CA: output(t, "cat", pki.CAFile), Certificate: output(t, "cat", cert.CertFile), Key: output(t, "cat", cert.KeyFile),
	}.Encode()
	must(t, err)
	return string(text)
}
