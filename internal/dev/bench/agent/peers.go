package agent

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/topics"
)

const exporterProgram = "prometheus-node-exporter"

// hardware names what the agent reports, so that no peer is made to read more.
type hardware struct{ mounts, disks, networks []string }

func hardwareOf(sample topics.Sample) (h hardware) {
	for _, f := range sample.Filesystems {
		h.mounts = append(h.mounts, f.Mount)
	}
	for _, d := range sample.Disks {
		h.disks = append(h.disks, d.Name)
	}
	for _, n := range sample.Networks {
		h.networks = append(h.networks, n.Name)
	}
	return h
}

func each(format string, names []string) string {
	var text strings.Builder
	for _, name := range names {
		fmt.Fprintf(&text, format, name)
	}
	return text.String()
}

const collectdConfig = `Hostname %[1]q
Interval 1
BaseDir "."
PluginDir "%[2]s/usr/lib/collectd"
TypesDB "%[2]s/usr/share/collectd/types.db"
AutoLoadPlugin true
LoadPlugin load
LoadPlugin memory
LoadPlugin swap
LoadPlugin thermal
LoadPlugin uptime
<Plugin cpu>
  ReportByCpu false
</Plugin>
<Plugin df>
  ReportInodes true
%[3]s</Plugin>
<Plugin disk>
%[4]s</Plugin>
<Plugin interface>
%[5]s</Plugin>
<Plugin mqtt>
  <Publish "broker">
    Host %[6]q
    Port %[7]q
    ClientId %[1]q
    QoS 0
    CACert %[8]q
    CertificateFile %[9]q
    CertificateKeyFile %[10]q
  </Publish>
</Plugin>
`

// collectdFilter stops each value that a sample has no field for.
const collectdFilter = `LoadPlugin match_regex
<Chain "PreCache">
  <Rule>
    <Match "regex">
      TypeInstance "^(nice|system|user|interrupt|softirq|steal|buffered|cached|slab_.*|reserved|in|out)$"
    </Match>
    Target "stop"
  </Rule>
  <Rule>
    <Match "regex">
      Type "^(disk_(ops|time|merged)|pending_operations|if_(packets|dropped))$"
    </Match>
    Target "stop"
  </Rule>
</Chain>
`

func (r rig) collectd(name, broker string, h hardware, more string) *sandbox.Process {
	program, err := filepath.EvalSymlinks(sandbox.Tool(r.T, "collectd"))
	r.must(err)
	root := filepath.Join(program, "../../..") // of the unpacked packages
	libraries, err := filepath.Glob(filepath.Join(root, "usr/lib/*-linux-*"))
	r.must(err)
	host, port, err := net.SplitHostPort(broker)
	r.must(err)
	cert := r.pki.Client(name)
	config := fmt.Sprintf(collectdConfig, name, root,
		each("  MountPoint %q\n", h.mounts), each("  Disk %q\n", h.disks), each("  Interface %q\n", h.networks),
		host, port, r.pki.CAFile, cert.CertFile, cert.KeyFile)
	return sandbox.Command{
		Path: program, Args: []string{"-f", "-C", sandbox.WriteFile(r.T, "collectd.conf", config+more)},
		Env: []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":")},
	}.Start(r.T)
}

func (r rig) nodeExporter(addr string) *sandbox.Process {
	args := []string{"--web.listen-address", addr, "--web.disable-exporter-metrics", "--collector.disable-defaults"}
	for name := range strings.FieldsSeq("cpu diskstats filesystem hwmon loadavg meminfo netdev stat thermal_zone timex") {
		args = append(args, "--collector."+name)
	}
	return sandbox.Command{Path: sandbox.Tool(r.T, exporterProgram), Args: args, Ready: sandbox.Listening(addr)}.Start(r.T)
}

const telegrafConfig = `[agent]
interval = "1s"
flush_interval = "1s"
[[inputs.cpu]]
percpu = false
[[inputs.system]]
[[inputs.mem]]
[[inputs.swap]]
[[inputs.temp]]
[[inputs.disk]]
mount_points = [%s]
[[inputs.diskio]]
devices = [%s]
[[inputs.net]]
interfaces = [%s]
[[outputs.mqtt]]
servers = ["ssl://%s"]
topic = "telegraf"
layout = "batch"
tls_ca = %q
tls_cert = %q
tls_key = %q
`

func (r rig) telegraf(broker string, h hardware) *sandbox.Process {
	cert := r.pki.Client("telegraf")
	config := fmt.Sprintf(telegrafConfig, each("%q,", h.mounts), each("%q,", h.disks), each("%q,", h.networks),
		broker, r.pki.CAFile, cert.CertFile, cert.KeyFile)
	return sandbox.Start(r.T, sandbox.Tool(r.T, "telegraf"), "--config", sandbox.WriteFile(r.T, "telegraf.conf", config))
}

// buildFloor builds the program in ./floor as the agent is built.
func (r rig) buildFloor() string {
	program := filepath.Join(r.T.TempDir(), "floor")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w -funcalign=16", "-o", program, "./internal/dev/bench/agent/floor")
	build.Dir, build.Env = sandbox.Root(r.T), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		r.T.Fatalf("building the floor: %v\n%s", err, out)
	}
	return program
}

func (r rig) floor(program, broker string, sample []byte) *sandbox.Process {
	cert := r.pki.Client("floor")
	return sandbox.Start(r.T, program, broker, r.pki.CAFile, cert.CertFile, cert.KeyFile, sandbox.WriteFile(r.T, "sample.json", string(sample)))
}
