//go:build slow

package e2e

import (
	"regexp"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/deviceplugin"
	"github.com/outvane/outvane/topics"
)

func TestSlowAPluginsDevicesReachTheNode(t *testing.T) {
	s, dir := newStack(t), deviceplugin.Dir(t)
	s.StartBridge("--nodes", "register")
	agent := s.StartAgent(named(s, "a"), "--device-plugins", dir, "--resources", "example.com/camera=9")
	const counts = `{.status.capacity.example\.com/camera} {.status.allocatable.example\.com/camera} {.metadata.annotations.outvane\.dev/resource-health}`

	plugin := deviceplugin.Start(t, dir, "camera.sock", "front=Healthy", "back=Unhealthy")
	plugin.MustRegister("example.com/camera")
	awaitNode(s, agent.Name, counts, `2 1 {"example.com/camera":"1 of 2 are unhealthy: back"}`)
	agent.Kill()
	awaitNode(s, agent.Name, counts, `2 1 {"example.com/camera":"Unknown"}`)
	plugin.Set("front=Healthy", "back=Healthy")
	agent.Restart()
	awaitNode(s, agent.Name, counts, `2 2 {"example.com/camera":"Healthy"}`)
	plugin.Kill()
	awaitNode(s, agent.Name, counts, `2 0 {"example.com/camera":"the device plugin does not answer"}`)
}

func TestSlowTheInventoryHasOfflineDevicesAndTheirAge(t *testing.T) {
	s := newStack(t)
	bridge := s.StartBridge()
	on, off := s.StartAgent(named(s, "on"), "--labels", "site=oslo"), s.StartAgent(named(s, "off"), "--labels", "site=lyon")
	s.AwaitReason(on.Name, topics.EdgeReady)
	version := s.AwaitReason(off.Name, topics.EdgeReady).Status.NodeInfo.KernelVersion
	off.AwaitDrained()
	off.Kill()
	kernel, cluster := regexp.QuoteMeta(version), "--kubeconfig="+s.Cluster.Kubeconfig
	online, dated := "^"+on.Name+` +true +\d+s +`+kernel, "^"+off.Name+` +false +\d+[sm] +`+kernel

	awaitPrinted(t, viewer(s, "inventory"), online, "^"+off.Name+" +false +unknown +"+kernel)
	awaitPrinted(t, viewer(s, "inventory", "--query-url", bridge.ConsoleURL), online, dated)
	awaitPrinted(t, viewer(s, "inventory", cluster, "--where", "kernel="+version[:2]+"*"), online, dated)
	awaitPrinted(t, sandbox.Command{Path: sandbox.Build(t, "outvane"), Args: []string{"inventory", cluster, "--fleet", s.Fleet}}, "^"+on.Name+" +true ", dated)
	awaitPrinted(t, viewer(s, "inventory", cluster, "-l", "site=lyon", "--fields", "kernel", "-o", "csv"),
		`\Adevice,online,ageSeconds,kernel,asOf,labels\n`+off.Name+`,false,\d+,`+kernel+`,20\S+Z,site=lyon\s*\z`)
}
