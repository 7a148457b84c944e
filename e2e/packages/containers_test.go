//go:build packages

package packages

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/outvane/outvane/topics"
)

// makeImage gives Podman an image of the system's own busybox. An overlay cannot be written on the system's root, which is one.
const makeImage = `
	for dir in /var/lib/containers /var/lib/containerd; do mkdir -p $dir; mount -t tmpfs store $dir; done
	touch /etc/resolv.conf /etc/hosts
	printf '[containers]\nnetns="host"\ndefault_ulimits=[]\npids_limit=0\nkeyring=false\n' >/etc/containers/containers.conf
	tar -ch /bin/busybox $(ldd /bin/busybox | grep -o '/[^ ]*') |
		podman import --quiet --change 'ENTRYPOINT ["/bin/busybox", "sleep", "infinity"]' - localhost/busybox:1`

func containerStates(r topics.Readings) string {
	var words []string
	for _, c := range r.Containers {
		restarts := c.Restarts
		if c.State == topics.StateCrashLooping {
			restarts = nil // it grows
		}
		word := c.Name + "=" + c.State + exitAndRestarts(c.LastExitCode, restarts)
		if c.Image != "localhost/busybox:1" && c.State != topics.StateMissing {
			word += ",image " + c.Image
		}
		if c.State == topics.StateRunning && c.CPUCores == nil {
			word += ",no CPU"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestPodmansContainers(t *testing.T) {
	s := startService(t, makeImage+"\nsystemctl start podman.socket", "containerRuntime: /run/podman/podman.sock\ncontainers: [app-*, typo]\nthresholds: {clearAfter: 1s}")
	if message := s.awaitCondition(topics.ContainerFailed, "Unknown", topics.NoAnswer); !strings.Contains(message, "permission denied") {
		t.Errorf("before it may ask: %s", message)
	}
	s.write("/etc/systemd/system/podman.socket.d/override.conf", "[Socket]\nSocketUser=outvane\nExecStartPost=chmod o+x %t/podman\n")
	s.run("systemctl daemon-reload; systemctl restart podman.socket")
	s.awaitCondition(topics.ContainerFailed, "False", "NoContainerFailed")

	s.run(`run() { name=$1 restart=$2; podman run --detach --name $name --restart $restart --entrypoint /bin/busybox localhost/busybox:1 sh -c "$3"; }
		run app-fails no 'exit 4'
		run app-once always '[ -e /ran ] || { : >/ran; exit 5; }; exec /bin/busybox sleep infinity'
		run app-stopped no 'exec /bin/busybox sleep infinity'
		run unwatched no 'exit 1'
		podman stop --time 0 app-stopped`)
	s.awaitReadings("app-fails=failed,exit4 app-once=running,exit5,restarts1 app-stopped=stopped,exit137 typo=missing", containerStates)
	s.awaitContainerFault("Failed", "app-fails: failed at ")

	s.run(`podman rm --force --time 0 --all
		podman run --detach --name app-loops --restart always --entrypoint /bin/busybox localhost/busybox:1 sh -c '/bin/busybox sleep 1; exit 6'`)
	s.awaitContainerFault("CrashLooping", "app-loops: crash-looped, with ")
	s.run("until podman rm --force --time 0 app-loops; do :; done")
	s.awaitCondition(topics.ContainerFailed, "False", "NoContainerFailed")
}

func (s *system) awaitContainerFault(reason, prefix string) {
	s.t.Helper()
	if message := s.awaitCondition(topics.ContainerFailed, "True", reason); !strings.HasPrefix(message, prefix) {
		s.t.Errorf("the message is %q", message)
	}
}

func TestContainerdsContainers(t *testing.T) {
	s := startService(t, makeImage+"\npodman save --quiet -o /image.tar localhost/busybox:1",
		"containerRuntime: /run/containerd/containerd.sock\ncontainers: [app-*]\nthresholds: {clearAfter: 1h}")
	states := containerStates
	// Without that controller containerd reads no CPU time, and a machine with both versions of control groups gives us none.
	if !slices.Contains(strings.Fields(s.run("cat /sys/fs/cgroup/cgroup.controllers")), "cpu") {
		states = func(r topics.Readings) string { return strings.ReplaceAll(containerStates(r), ",no CPU", "") }
	}
	start := func(top, plugins string) {
		s.run(`printf '%s\n[grpc]\nuid = %s\n%s\n' "$1" $(id -u outvane) "$2" >/etc/containerd/config.toml
			systemctl restart containerd; systemctl restart outvane-agent`, "version = 2\n"+top, plugins)
	}
	start(`disabled_plugins = ["io.containerd.grpc.v1.cri"]`, "")
	s.awaitCondition(topics.Ready, "True", topics.EdgeReady)
	s.awaitCondition(topics.ContainerFailed, "False", "NoContainerFailed")
	s.run(`for namespace in default other k8s.io; do ctr -n $namespace images import /image.tar; done
		ctr run --detach --null-io --net-host --cpu-shares 0 localhost/busybox:1 app-fails /bin/busybox sh -c 'exit 4'
		ctr -n other run --detach --null-io --net-host --cpu-shares 0 localhost/busybox:1 app-runs`)
	s.awaitReadings("app-fails=failed,exit4 other/app-runs=running", states)
	s.awaitContainerFault("Failed", "app-fails: failed at ")
	s.run("ctr tasks rm app-fails; ctr containers rm app-fails")

	start("", "[plugins.\"io.containerd.grpc.v1.cri\".containerd]\nsnapshotter = \"nonesuch\"")
	if message := s.awaitCondition(topics.Ready, "False", topics.EdgeNotReady); !strings.Contains(message, "CRI plugin has failed to load") {
		t.Errorf("with a CRI that is on, and broken: %s", message)
	}

	start("", "[plugins.\"io.containerd.grpc.v1.cri\"]\nsandbox_image = \"localhost/busybox:1\"\nrestrict_oom_score_adj = true\ndisable_apparmor = true\ndisable_cgroup = true")
	s.awaitCondition(topics.Ready, "True", topics.EdgeReady)
	run := s.runPod()
	run(0, "exit 7")
	s.awaitReadings("edge/pod/app-web=failed,exit7 other/app-runs=running", states)
	run(1, "exit 8")
	run(2, "exit 8")
	s.awaitReadings("edge/pod/app-web=failed,exit8,restarts2 other/app-runs=running", states)
	s.run("systemctl restart outvane-agent")
	s.awaitContainerFault("Failed", "edge/pod/app-web: failed after 2 restarts")
	run(3, "exec /bin/busybox sleep infinity")
	s.awaitReadings("edge/pod/app-web=crashLooping,exit8 other/app-runs=running", states)
	s.awaitContainerFault("CrashLooping", "edge/pod/app-web: crash-looped, with 3 restarts")
}

// runPod does a kubelet's part. It returns a function that starts one attempt of the pod's container.
func (s *system) runPod() func(attempt uint64, script string) {
	s.t.Helper()
	text := func(field protowire.Number, parts ...string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, field, protowire.BytesType), strings.Join(parts, "")))
	}
	number := func(field protowire.Number, n uint64) string {
		return string(protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), n))
	}
	// Each reply that is needed has an id of 64 characters, and nothing else.
	call := func(method string, parts ...string) string {
		request := strings.Join(parts, "")
		frame := slices.Concat([]byte{0}, binary.BigEndian.AppendUint32(nil, uint32(len(request))), []byte(request))
		return s.run(`echo $2 | base64 -d | curl -sS --http2-prior-knowledge --unix-socket /run/containerd/containerd.sock -D /tmp/header -o /tmp/reply \
			-H 'Content-Type: application/grpc' --data-binary @- http://localhost/runtime.v1.RuntimeService/$1
			grep -q '^grpc-status: 0' /tmp/header || { cat /tmp/header; false; }
			tail -c +8 /tmp/reply`, method, base64.StdEncoding.EncodeToString(frame))
	}
	const nodeNetwork = 2
	namespaces := text(1, number(1, nodeNetwork))
	pod := text(1, text(1, "pod"), text(2, "uid"), text(3, "edge")) + text(8, text(2, namespaces))
	sandbox := call("RunPodSandbox", text(1, pod))
	return func(attempt uint64, script string) {
		s.t.Helper()
		id := call("CreateContainer", text(1, sandbox), text(3, pod), text(2,
			text(1, text(1, "app-web"), number(2, attempt)), text(2, text(1, "localhost/busybox:1")),
			text(3, "/bin/busybox"), text(3, "sh"), text(3, "-c"), text(3, script),
			text(9, text(1, "io.kubernetes.pod.namespace"), text(2, "edge")), text(9, text(1, "io.kubernetes.pod.name"), text(2, "pod")),
		))
		call("StartContainer", text(1, id))
	}
}
