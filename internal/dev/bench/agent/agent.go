// Package agent measures outvane-agent beside its peers, on a real broker and bridge.
package agent

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
)

// Run measures the agent and its peers, and prints the Markdown tables of the manual.
func Run(t sandbox.T, out io.Writer) {
	r := newRig(t)
	side := r.sideBySide()
	settled := r.settled()
	drain := r.drain(side.samples)
	empty, full := r.startUp(nil), r.startUp(side.samples)
	ours, collectd, exporter := side.costs[nameAgent], side.costs[nameCollectd], side.costs[nameExporter]

	fmt.Fprint(out, "| Program | CPU a sample | RSS | Of it anonymous | Bytes a sample | With TCP/IP headers |\n|---|---|---|---|---|---|\n")
	for _, name := range side.names {
		c := side.costs[name]
		fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s |\n", name, micros(c.cpu), mebibytes(c.rss), mebibytes(c.anonymous), byteCount(c.stream), byteCount(c.packets))
	}
	fmt.Fprint(out, "\n| Measure | Agent | Against | Ratio |\n|---|---|---|---|\n")
	for _, row := range []row{
		{"CPU a sample", micros, ours.cpu, collectd.cpu, "collectd"},
		{"RSS, with TLS on", mebibytes, max(ours.rss, settled.rss), exporter.rss, "node_exporter"},
		{"Stripped binary", megabytes, r.fileSize(r.release()), r.fileSize(sandbox.Tool(t, exporterProgram)), "node_exporter"},
		{"Disk writes a sample, online", byteCount, ours.written, side.eachCommitted, "a write a sample"},
		{"Disk writes a sample, offline", byteCount, side.offline, side.eachCommitted, "a write a sample"},
		{"Bytes a sample, ack included", byteCount, ours.stream, collectd.stream, "collectd"},
		{"Draining a day's backlog", perSecond, drain.rate, drain.bareRate, "a bare publisher"},
		{"Peak anonymous memory meanwhile", mebibytes, drain.anonymous, settled.anonymous, "idle"},
		{"Start-up with a full buffer", millis, full.seconds, empty.seconds, "an empty one"},
		{"RSS with a full buffer", mebibytes, full.rss, empty.rss, "an empty one"},
	} {
		fmt.Fprintln(out, row)
	}
	fmt.Fprintln(out)
}

// rig is a broker that requires client certificates, with a bridge behind it.
type rig struct {
	*stack.Stack
	pki *sandbox.PKI
}

func newRig(t sandbox.T) rig { return newRigOn(t, nil) }

func newRigOn(t sandbox.T, c *cluster.Cluster) rig {
	sandbox.Build(t, "outvane-agent")
	pki := sandbox.NewPKI(t)
	r := rig{&stack.Stack{T: t, Fleet: "default", Cluster: c, Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{TLS: pki, ClientCerts: true})}, pki}
	r.StartBridge(r.login("bridge")...)
	return r
}

func (r rig) login(name string) []string {
	cert := r.pki.Client(name)
	return []string{"--ca-file", r.pki.CAFile, "--cert-file", cert.CertFile, "--key-file", cert.KeyFile}
}

func (r rig) broker(name string) mqtt.Broker {
	cert := r.pki.Client(name)
	return mqtt.Broker{URL: r.Broker.URL, TLS: config.TLS{CAFile: r.pki.CAFile, CertFile: cert.CertFile, KeyFile: cert.KeyFile}}
}

// agent starts an agent whose broker is at addr.
func (r rig) agent(name, addr string, args ...string) *stack.Agent {
	return r.StartAgent(name, slices.Concat(r.login(name), []string{"--broker", "mqtts://" + addr}, args)...)
}

// release builds the agent as it is shipped, and returns its path.
func (r rig) release() string {
	const target = "bin/outvane-agent"
	if out, err := exec.Command("make", "-C", sandbox.Root(r.T), target).CombinedOutput(); err != nil {
		r.T.Fatalf("make %s: %v\n%s", target, err, out)
	}
	return filepath.Join(sandbox.Root(r.T), target)
}

func (r rig) must(err error) {
	if err != nil {
		r.T.Fatalf("%v", err)
	}
}

// context ends when the benchmark is interrupted.
func (r rig) context() context.Context {
	if scope, ok := r.T.(*sandbox.Scope); ok {
		return scope.Context()
	}
	return context.Background()
}

func (r rig) sleep(span time.Duration) {
	select {
	case <-time.After(span):
	case <-r.context().Done():
		r.must(r.context().Err())
	}
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
