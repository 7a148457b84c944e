//go:build packages

package packages

import (
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// emulators have the processors of a Pi 3, a Pi 2 and a Pi Zero, and refuse any newer instruction.
var emulators = map[string]struct{ qemu, cpu string }{
	"arm64": {"qemu-aarch64", "cortex-a53"},
	"armv7": {"qemu-arm", "cortex-a7"},
	"armv6": {"qemu-arm", "arm1176"},
}

func emulated(t *testing.T, arch string, args ...string) sandbox.Command {
	t.Helper()
	return sandbox.Command{Path: sandbox.Tool(t, emulators[arch].qemu), Args: args, Env: []string{"QEMU_CPU=" + emulators[arch].cpu}}
}

func TestARMAgentsDeliverAcrossAnOutage(t *testing.T) {
	for arch := range emulators {
		t.Run(arch, func(t *testing.T) {
			s := newStack(t)
			s.StartBridge()
			tap, link := s.Tap(s.Topic(arch, topics.KindSample)), sandbox.StartProxy(t, s.Broker.Addr)
			api := sandbox.FreeAddr(t)
			agent := emulated(t, arch, filepath.Join(unpack(t, "--arch", arch, filepath.Join(dists, newer)), "outvane-agent"),
				"--broker", s.Broker.URLVia(link), "--name", arch, "--interval", "1s", "--nvml-helper", "off",
				"--data-dir", t.TempDir(), "--socket", "agent.sock", "--api-listen", api).Start(t)
			await := func(what string, check func(uplink.Status) bool) (status uplink.Status) {
				t.Helper()
				sandbox.Eventually(t, what, func() error {
					reply, err := sandbox.Get("http://" + api + "/v1/status")
					if status = (uplink.Status{}); err == nil && (json.Unmarshal([]byte(reply), &status) != nil || !check(status)) {
						err = fmt.Errorf("the status is %s", reply)
					}
					return err
				})
				return status
			}

			await("acks", func(s uplink.Status) bool { return s.Buffer.Acked >= 2 })
			link.Cut()
			cut := await("a backlog", func(s uplink.Status) bool { return s.Buffer.Pending >= 3 })
			must(t, agent.Stop())
			agent.Restart()
			link.Restore()
			end := await("the backlog to drain", func(s uplink.Status) bool { return s.Link.Answered && s.Buffer.Pending == 0 })
			if end.Buffer.Acked < cut.Buffer.Produced || end.Buffer.Dropped != 0 {
				t.Errorf("the buffer went from %+v to %+v", cut.Buffer, end.Buffer)
			}

			// Sizes past 32 bits must come out as they do here.
			var got, want topics.Sample
			must(t, json.Unmarshal(tap.Payloads(arch, topics.KindSample)[0], &got))
			must(t, json.Unmarshal([]byte(output(t, sandbox.Build(t, "outvane-agent"), "--once", "--nvml-helper", "off")), &want))
			equal(t, "memory", got.Memory.TotalBytes, want.Memory.TotalBytes)
			equal(t, "the size of /", got.Filesystems[0].TotalBytes, want.Filesystems[0].TotalBytes)
		})
	}
}

func TestEachPackageHoldsItsArchitecture(t *testing.T) {
	s := boot(t, nil, "sleep", "infinity")
	for arch, want := range map[string]string{
		"amd64": "amd64 amd64 x86_64 x86_64", "arm64": "arm64 arm64 aarch64 aarch64",
		"armv7": "arm7 armhf armv7hl armv7", "armv6": "arm6 armhf armv6hl armhf",
	} {
		stem, root := filepath.Join(dists, newer, "outvane-agent_"+newer+"_linux_"+arch), t.TempDir()
		output(t, "dpkg-deb", "-x", stem+".deb", root)
		info, err := buildinfo.ReadFile(filepath.Join(root, "usr", "bin", "outvane-agent"))
		must(t, err)
		built := map[string]string{}
		for _, setting := range info.Settings {
			built[setting.Key] = setting.Value
		}
		labels := s.run(`dpkg-deb -f $1.deb Architecture
			rpm -qp --qf '%{ARCH}\n' $1.rpm
			tar -Ozxf $1.apk .PKGINFO 2>/dev/null | sed -n 's/^arch = //p'`, "/dists"+strings.TrimPrefix(stem, dists))
		equal(t, arch+": the program, deb, rpm and apk", built["GOARCH"]+built["GOARM"]+" "+strings.ReplaceAll(labels, "\n", " "), want)
	}
}

func TestStoreAndHardwareOn32BitARM(t *testing.T) {
	qemu := sandbox.Tool(t, "qemu-arm")
	// Without GOARCH, what the tests of hw build is for this machine, and so can be run.
	for _, pkg := range []string{"store", "store/internal/boltfile", "hw"} {
		t.Run(pkg, func(t *testing.T) {
			dir, tests := filepath.Join(sandbox.Root(t), pkg), filepath.Join(t.TempDir(), "tests")
			build(t, dir, []string{"CGO_ENABLED=0", "GOARCH=arm", "GOARM=7"}, "go", "test", "-c", "-trimpath", "-o", tests)
			build(t, dir, []string{"OUTVANE_TEST_EMULATOR=" + qemu}, qemu, tests, "-test.timeout=15m")
		})
	}
}

// The compilers' glibc, 2.17, is older than any that the packages support.
func TestNVMLStartsOnOldGlibc(t *testing.T) {
	for arch, cpu := range map[string]string{"amd64": "x86_64", "arm64": "aarch64"} {
		gcc, stub := sandbox.Tool(t, cpu+"-conda-linux-gnu-gcc"), filepath.Join(t.TempDir(), "stub.so")
		output(t, gcc, "-shared", "-fPIC", `-DCONTROL="."`, "-o", stub, filepath.Join(sandbox.Root(t), "hw", "testdata", "nvml_stub.c"))
		lib := filepath.Join(output(t, gcc, "-print-sysroot"), "lib64")
		command := []string{
			filepath.Join(lib, "ld-2.17.so"), "--library-path", lib,
			filepath.Join(unpack(t, "--arch", arch, filepath.Join(dists, newer)), "outvane-nvml"), "--once", "--library", stub,
		}
		if got := output(t, sandbox.Tool(t, "qemu-"+cpu), command...); !strings.Contains(got, "Stub T4") {
			t.Errorf("on %s it printed %s", arch, got)
		}
	}
}
