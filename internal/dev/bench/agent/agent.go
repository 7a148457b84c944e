// Package agent measures outvane-agent beside its peers, on a real broker and bridge.
package agent

import (
	"context"
	"fmt"
	"io"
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
	costs, ours := side.costs, side.costs[nameAgent]
	ours.rss, ours.anonymous = max(ours.rss, settled.rss), max(ours.anonymous, settled.anonymous)

	fmt.Fprint(out, "| Program | CPU a sample | RSS | Of it anonymous | Bytes a sample | With TCP/IP headers |\n|---|---|---|---|---|---|\n")
	for _, name := range side.names {
		c := costs[name]
		fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s |\n", name, micros(c.cpu), mebibytes(c.rss), mebibytes(c.anonymous), byteCount(c.stream), byteCount(c.packets))
	}
	fmt.Fprintln(out)
	printRows(out, []row{
		{"CPU a sample", micros, ours.cpu, costs[nameCollectd].cpu, nameCollectd},
		{"CPU a sample", micros, ours.cpu, costs[nameFiltered].cpu, nameFiltered},
		{"CPU a sample", micros, ours.cpu, costs[nameTelegraf].cpu, nameTelegraf},
		{"CPU a sample", micros, ours.cpu, costs[nameFloor].cpu, nameFloor},
		{"RSS, with TLS on", mebibytes, ours.rss, costs[nameExporter].rss, nameExporter},
		{"RSS, with TLS on", mebibytes, ours.rss, costs[nameTelegraf].rss, nameTelegraf},
		{"Of it anonymous", mebibytes, ours.anonymous, costs[nameExporter].anonymous, nameExporter},
		{"RSS with 200 scraped series and ten watched units", mebibytes, costs[nameWatching].rss, costs[nameExporter].rss, nameExporter},
		{"Bytes a sample, ack included", byteCount, ours.stream, costs[nameCollectd].stream, nameCollectd},
		{"Stripped binary", megabytes, r.fileSize(sandbox.Build(t, "outvane-agent")), r.fileSize(sandbox.Tool(t, exporterProgram)), nameExporter},
	})
	side.flash.print(out)

	empty, full := r.startUp(nil), r.startUp(side.samples)
	drain := r.drain(side.samples)
	printRows(out, []row{
		{"Draining a day's backlog", perSecond, drain.rate, drain.bareRate, "a bare publisher"},
		{"Peak anonymous memory meanwhile", mebibytes, drain.anonymous, settled.anonymous, "idle"},
		{"Start-up with a full buffer", millis, full.seconds, empty.seconds, "an empty one"},
		{"RSS with a full buffer", mebibytes, full.rss, empty.rss, "an empty one"},
	})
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
