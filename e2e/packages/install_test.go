//go:build packages

package packages

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func serve(t *testing.T, dir string) string {
	t.Helper()
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return server.URL + "/"
}

// copyOfOlder returns a copy of the older version's folder, after a script has run in it.
func copyOfOlder(t *testing.T, script string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "a folder")
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(dists, older))))
	output(t, "sh", "-ec", `cd "$0"; `+script, dir)
	return dir
}

func TestInstallScriptTakesAFolderOrURL(t *testing.T) {
	for name, source := range map[string]string{
		"a folder":            copyOfOlder(t, ""),
		"a URL":               serve(t, filepath.Join(dists, older)),
		"sums from elsewhere": copyOfOlder(t, `sums=$(sha256sum -b *.gz); printf '\357\273\277%s \r' "$sums" >SHA256SUMS`),
	} {
		bin := unpack(t, source)
		equal(t, "from "+name, output(t, filepath.Join(bin, "outvane-agent"), "--version"), "outvane-agent "+older)
		equal(t, "the programs", output(t, "ls", bin), "outvane-agent\noutvane-nvml")
	}
}

func TestInstallScriptRefusesAndInstallsNothing(t *testing.T) {
	good, damaged := filepath.Join(dists, older), copyOfOlder(t, "truncate -s -1 *.gz")
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{damaged}, "does not match its checksum"},
		{[]string{serve(t, damaged)}, "does not match its checksum"},
		{[]string{serve(t, t.TempDir())}, "cannot get"},
		{[]string{copyOfOlder(t, "rm SHA256SUMS")}, "cannot get"},
		{[]string{copyOfOlder(t, "cp *.gz outvane-agent_2_linux_amd64.tar.gz; sha256sum *.gz >SHA256SUMS")}, "several versions"},
		{[]string{"--arch=armv6", good}, "lists no tar.gz of outvane-agent for armv6"},
		{[]string{"--program", "outvane", good}, "lists no tar.gz of outvane for amd64"},
		{[]string{"--arch", "mips", good}, "--arch: use"},
		{[]string{"--bundle", "pi.yaml", good}, "--bundle: a tarball"},
		{[]string{good, "--arch"}, "--arch needs a value"},
		{[]string{good, good}, "give one SOURCE"},
		{nil, "give the folder"},
	} {
		prefix := t.TempDir()
		err := installScript(t, nil, append([]string{"--prefix", prefix}, c.args...)...)
		if err == nil || !strings.Contains(err.Error(), "install.sh: ") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.args, err, c.want)
		}
		equal(t, "what was installed", output(t, "ls", prefix), "")
	}
}

func TestInstallScriptPicksTheArchitecture(t *testing.T) {
	for _, c := range []struct{ machine, bits, want string }{
		{"x86_64", "64", "_amd64.deb"},
		{"aarch64", "64", "_arm64.deb"},
		{"aarch64", "32", "_armv7.deb"},
		{"armv8l", "32", "_armv7.deb"},
		{"armv7l", "32", "_armv7.deb"},
		{"armv6l", "32", "_armv6.deb"},
		{"riscv64", "64", "no artifact suits this riscv64 system"},
	} {
		const script = `uname() { if [ $1 = -s ]; then echo Linux; else echo $MACHINE; fi; }
			getconf() { echo $BITS; }
			exec 2>&1; . "$0"`
		dist := filepath.Join(dists, newer)
		out, _ := sandbox.Command{
			Path: "sh", Args: []string{"-c", script, filepath.Join(dist, "install.sh"), "--dry-run", "--format", "deb", dist},
			Env: []string{"MACHINE=" + c.machine, "BITS=" + c.bits},
		}.Output(t)
		if !strings.Contains(out, c.want) {
			t.Errorf("a %s-bit system on %s: got %q, want %s", c.bits, c.machine, out, c.want)
		}
	}
}

func TestInstallScriptUpgradesAndRollsBack(t *testing.T) {
	s, url := bootSystemd(t), serve(t, dists)
	s.write("/root/pi-01.yaml", enrol(t, "pi-01"))
	s.run("sh /dists/$1/install.sh --bundle /root/pi-01.yaml $2$1", older, url)
	s.configure("interval: 1s")
	for _, version := range []string{newer, older} {
		s.run("sh /dists/$1/install.sh --bundle /etc/outvane/bundle.yaml $2$1", version, url)
		s.await("curl -fsS --unix-socket /run/outvane/agent.sock http://localhost/v1/status | grep -o '1\\.2\\.0\\.[0-9]*'", version)
	}
	equal(t, "the device", s.awaitAgent("connects", connected).Device, "pi-01")
	equal(t, "the settings' end", s.run("tail -n 1 /etc/outvane/agent.yaml"), "interval: 1s")
}

func TestInstallScriptNeedsOnlyBusyBox(t *testing.T) {
	got := boot(t, nil, "sleep", "infinity").run(`mkdir /bb; busybox --install -s /bb
		PATH=/bb /bb/sh /dists/$1/install.sh $2$1
		/usr/local/bin/outvane-agent --version`, newer, serve(t, dists))
	equal(t, "the version", got, "outvane-agent "+newer)
}
