//go:build packages

package packages

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// curl asks the agent's local API.
type curl func(args ...string) (string, error)

// mainJob follows readings and a report from a device to the cluster, with the
// bridge and the tool in bin. Each program runs in an empty directory.
func mainJob(t *testing.T, bin, version string, startAgent func(s *stack.Stack) curl) {
	t.Helper()
	s := newStack(t)
	s.Cluster = cluster.Start(t, cluster.Options{})
	sandbox.Start(t, filepath.Join(bin, "outvane-bridge"), "--broker", s.Broker.URL, "--kubeconfig", s.Cluster.Kubeconfig, "--metrics-listen", sandbox.FreeAddr(t), "--data-dir", t.TempDir())
	api := startAgent(s)

	s.AwaitDevice("box", "shows its usage and version", func(d *v1alpha1.EdgeDevice) bool {
		return len(d.Status.Usage) > 0 && d.Status.AgentVersion == version
	})
	s.AwaitReason("box", "EdgeReady")
	s.Cluster.Apply(t, `
apiVersion: outvane.dev/v1alpha1
kind: EdgeService
metadata: {name: camera, namespace: default, annotations: {outvane.dev/devices: box}}
spec: {}`)
	sandbox.Eventually(t, "the assignment", func() error {
		_, err := api("http://localhost/v1/assignments/edgeservice/default/camera")
		return err
	})
	_, err := api("-X", "PUT", "-d", `{"status": {"phase": "Ready"}, "metrics": {"fps": 25}}`, "http://localhost/v1/reports/edgeservice/default/camera")
	must(t, err)
	sandbox.Eventually(t, "the report", func() error {
		if got := s.Cluster.Kubectl(t, "get", "edgeservice", "camera", "-o", "jsonpath={.status.ready} {.status.metrics[0].sum}"); got != "1 25" {
			return fmt.Errorf("kubectl shows %q", got)
		}
		return nil
	})

	tool := filepath.Join(bin, "outvane")
	equal(t, "the tool's version", output(t, tool, "version"), "outvane "+version)
	if got := output(t, tool, "describe", "box", "--broker", s.Broker.URL, "--kubeconfig", s.Cluster.Kubeconfig); !strings.Contains(got, version) {
		t.Errorf("outvane describe shows:\n%s", got)
	}
}

func TestTheMainJobFromThePackages(t *testing.T) {
	cloud, prefix := t.TempDir(), t.TempDir()
	makeDist(t, cloud, "VERSION="+newer, "PROGRAMS=outvane outvane-bridge")
	for program, flag := range map[string]string{"outvane": "version", "outvane-bridge": "--version"} {
		must(t, installScript(t, nil, "--program", program, "--prefix", prefix, cloud))
		got, err := emulated(t, "arm64", filepath.Join(unpack(t, "--program", program, "--arch", "arm64", cloud), program), flag).Output(t)
		must(t, err)
		equal(t, "on arm64", got, program+" "+newer+"\n")
	}

	mainJob(t, filepath.Join(prefix, "bin"), newer, func(s *stack.Stack) curl {
		device := bootSystemd(t)
		device.write("/root/box.yaml", "format: 1\nname: box\nbroker: "+s.Broker.URL)
		device.run("sh /dists/$1/install.sh --bundle /root/box.yaml /dists/$1", newer)
		return func(args ...string) (string, error) {
			return device.try(`curl -fsS --unix-socket /run/outvane/agent.sock "$@"`, args...)
		}
	})
}

func TestTheMainJobAfterGoInstall(t *testing.T) {
	const module, version = "github.com/outvane/outvane", "v0.9.9"
	root, repository, bin := sandbox.Root(t), t.TempDir(), t.TempDir()
	build(t, root, []string{"GIT_DIR=" + repository}, "sh", "-ec", `
		export GIT_CONFIG_GLOBAL=/dev/null
		git init -q --bare
		git --work-tree=. add -A
		git --work-tree=. -c user.name=test -c user.email=test@example.com commit -q -m Release
		git tag `+version)

	// A module cache of its own keeps the made-up version out of the user's, which serves as its proxy.
	// With -trimpath, the build cache of `make dist` serves too.
	build(t, root, nil, "go", "mod", "download")
	build(t, bin, []string{
		"GOBIN=" + bin, "CGO_ENABLED=0", "GOMODCACHE=" + t.TempDir(), "GOSUMDB=off", "GOPRIVATE=" + module,
		"GOPROXY=file://" + build(t, root, nil, "go", "env", "GOMODCACHE") + "/cache/download",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", "-trimpath", "-modcacherw", module+"/cmd/...@"+version)

	mainJob(t, bin, version, func(s *stack.Stack) curl {
		api := sandbox.FreeAddr(t)
		sandbox.Start(t, filepath.Join(bin, "outvane-agent"), "--broker", s.Broker.URL, "--name", "box", "--interval", "1s",
			"--data-dir", t.TempDir(), "--socket", "agent.sock", "--api-listen", api)
		return func(args ...string) (string, error) {
			return sandbox.Command{Path: "curl", Args: append([]string{"-fsS", "--connect-to", "localhost:80:" + api}, args...)}.Output(t)
		}
	})
}
