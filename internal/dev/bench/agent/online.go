package agent

import (
	"encoding/json"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

const (
	nameAgent    = "outvane-agent"
	nameCollectd = "collectd"
	nameExporter = "node_exporter"

	warmUpSeconds = 10
	windowSeconds = 60
)

// cost is what a program takes: its memory at the end, and the rest for each sample.
type cost struct {
	usage
	traffic
}

type comparison struct {
	names []string
	costs map[string]cost
	// Bytes written for each sample by an offline agent: by default, and with a write for each.
	offline, eachCommitted float64
	samples                []topics.Sample // as the agent sent them
}

type contender struct {
	name    string
	process *sandbox.Process
	wire    *wire
}

// sideBySide runs every program at once, so that all meet the same machine.
func (r rig) sideBySide() comparison {
	r.T.Logf("measuring the agent and its peers for %d s", warmUpSeconds+windowSeconds)
	tap := r.TapAs(r.broker("tap"), r.Topic("ours", topics.KindSample))
	w := r.wire(r.Broker.Addr)
	agent := r.agent("ours", w.addr)
	agent.Await("is acked", func(s uplink.Status) bool { return s.Link.Answered && len(tap.Messages()) > 0 })
	samples := func() (all []topics.Sample) {
		for _, m := range tap.Messages() {
			all = append(all, topics.Sample{})
			r.must(json.Unmarshal(m.Payload, &all[len(all)-1]))
		}
		return all
	}
	peers, scrape := r.peers(hardwareOf(samples()[0]))
	all := append([]contender{{nameAgent, agent.Process, w}}, peers...)
	nowhere := sandbox.FreeAddr(r.T)
	offline, eachCommitted := r.agent("offline", nowhere), r.agent("each", nowhere, "--commit-interval", "0")

	// Scraping keeps the time, so that node_exporter is asked as often as the others sample.
	pass := func(seconds int) (totals []cost, written [2]float64) {
		for start, i := time.Now(), 1; i <= seconds; i++ {
			scrape()
			r.sleep(time.Until(start.Add(time.Duration(i) * time.Second)))
		}
		for _, c := range all {
			totals = append(totals, cost{r.usage(c.process.Pid()), r.traffic(c.wire)})
		}
		return totals, [2]float64{r.usage(offline.Pid()).written, r.usage(eachCommitted.Pid()).written}
	}
	before, writtenBefore := pass(warmUpSeconds)
	after, writtenAfter := pass(windowSeconds)

	a := func(before, after float64) float64 { return (after - before) / windowSeconds }
	result := comparison{
		costs: map[string]cost{}, samples: samples(),
		offline: a(writtenBefore[0], writtenAfter[0]), eachCommitted: a(writtenBefore[1], writtenAfter[1]),
	}
	if acked := agent.AwaitDrained().Buffer.Acked; acked < warmUpSeconds+windowSeconds {
		r.T.Fatalf("only %d samples were acked", acked)
	}
	if result.eachCommitted == 0 {
		r.T.Fatalf("commits wrote nothing to a disk: set TMPDIR to a directory that is not in memory")
	}
	for i, c := range all {
		from, to := before[i], after[i]
		if to.stream == from.stream {
			r.T.Fatalf("%s sent nothing:\n%s", c.name, c.process.Log())
		}
		result.names = append(result.names, c.name)
		result.costs[c.name] = cost{
			usage{a(from.cpu, to.cpu), to.rss, to.anonymous, a(from.written, to.written)},
			traffic{a(from.stream, to.stream), a(from.packets, to.packets)},
		}
		c.process.Kill()
	}
	offline.Kill()
	eachCommitted.Kill()
	return result
}

func (r rig) peers(h hardware) (peers []contender, scrape func()) {
	exporter := sandbox.FreeAddr(r.T)
	whole, filtered, scraped := r.wire(r.Broker.Addr), r.wire(r.Broker.Addr), r.wire(exporter)
	peers = []contender{
		{nameCollectd, r.collectd("edge", whole.addr, h, ""), whole},
		{"collectd, filtered", r.collectd("trim", filtered.addr, h, collectdFilter), filtered},
		{nameExporter, r.nodeExporter(exporter), scraped},
	}
	if program, err := sandbox.LookTool("telegraf"); err == nil {
		w := r.wire(r.Broker.Addr)
		peers = append(peers, contender{"Telegraf", r.telegraf(program, w.addr, h), w})
	}
	return peers, func() {
		_, err := sandbox.Get("http://" + scraped.addr + "/metrics")
		r.must(err)
	}
}

// settled returns the usage of an agent whose heap has been through many
// collections, which at one sample a second would take minutes.
func (r rig) settled() usage {
	agent := r.agent("settled", r.Broker.Addr, "--interval", "50ms")
	defer agent.Kill()
	r.sleep(20 * time.Second)
	u := r.usage(agent.Pid())
	agent.AwaitDrained()
	return u
}
