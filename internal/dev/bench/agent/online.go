package agent

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

const (
	nameAgent    = "outvane-agent"
	nameWatching = "outvane-agent, with 200 scraped series and ten units"
	nameFloor    = "the least that Go takes"
	nameCollectd = "collectd"
	nameFiltered = "collectd, filtered"
	nameExporter = "node_exporter"
	nameTelegraf = "Telegraf"

	warmUpSeconds = 15
	// windowSeconds has room for what is done once a minute, and for the collection that Go forces every two.
	windowSeconds = 120
	// flashSeconds end before an offline agent records, once, that its clock is not synchronized.
	flashSeconds = 80
)

// cost is what a program takes: its memory at the end, and the rest for each sample.
type cost struct {
	usage
	traffic
}

type comparison struct {
	names   []string
	costs   map[string]cost
	flash   flash
	samples []topics.Sample // as the agent sent them
}

type contender struct {
	name    string
	process *sandbox.Process
	wire    *wire
}

// sideBySide runs every program at once, so that all meet the same machine.
func (r rig) sideBySide() comparison {
	floor := r.buildFloor()
	flashRun := r.startFlashRun()
	r.T.Logf("measuring the agent and its peers for %d s", warmUpSeconds+windowSeconds)
	tap := r.TapAs(r.broker("tap"), r.Topic("ours", topics.KindSample), r.Topic("watching", topics.KindSample))
	plainWire, watchingWire, floorWire := r.wire(r.Broker.Addr), r.wire(r.Broker.Addr), r.wire(r.Broker.Addr)
	agent := r.agent("ours", plainWire.addr)
	agent.Await("is acked", func(s uplink.Status) bool { return s.Link.Answered && len(tap.Messages()) > 0 })
	watching := r.watching("watching", watchingWire.addr)
	peers, scrape := r.peers(hardwareOf(r.samples(tap, "ours")[0]))
	all := slices.Concat([]contender{{nameAgent, agent.Process, plainWire}, {nameWatching, watching.Process, watchingWire}}, peers,
		[]contender{{nameFloor, r.floor(floor, floorWire.addr, tap.Messages()[0].Payload), floorWire}})

	// Scraping keeps the time, so that node_exporter is asked as often as the others sample.
	pass := func(seconds int) (totals []cost, written flash) {
		for start, i := time.Now(), 1; i <= seconds; i++ {
			scrape()
			r.sleep(time.Until(start.Add(time.Duration(i) * time.Second)))
		}
		for _, c := range all {
			totals = append(totals, cost{r.usage(c.process.Pid()), r.traffic(c.wire)})
		}
		return totals, r.written(flashRun)
	}
	before, writtenBefore := pass(warmUpSeconds)
	_, writtenAfter := pass(flashSeconds)
	after, _ := pass(windowSeconds - flashSeconds)

	result := comparison{costs: map[string]cost{}, samples: r.samples(tap, "ours")}
	result.flash = r.endFlashRun(flashRun, writtenBefore, writtenAfter, flashSeconds*time.Second)
	for _, a := range []*stack.Agent{agent, watching} {
		if acked := a.AwaitDrained().Buffer.Acked; acked < windowSeconds {
			r.T.Fatalf("only %d samples of %s were acked", acked, a.Name)
		}
	}
	if whole := slices.DeleteFunc(r.samples(tap, "watching"), func(s topics.Sample) bool { return !hasAllWatched(s) }); len(whole) < windowSeconds {
		r.T.Fatalf("only %d samples had every series and unit:\n%s", len(whole), watching.Log())
	}
	a := func(before, after float64) float64 { return (after - before) / windowSeconds }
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
	return result
}

func (r rig) samples(tap *stack.Tap, device string) (all []topics.Sample) {
	for _, payload := range tap.Payloads(device, topics.KindSample) {
		all = append(all, topics.Sample{})
		r.must(json.Unmarshal(payload, &all[len(all)-1]))
	}
	return all
}

func (r rig) peers(h hardware) (peers []contender, scrape func()) {
	exporter := sandbox.FreeAddr(r.T)
	whole, filtered, telegraf, scraped := r.wire(r.Broker.Addr), r.wire(r.Broker.Addr), r.wire(r.Broker.Addr), r.wire(exporter)
	peers = []contender{
		{nameCollectd, r.collectd("edge", whole.addr, h, ""), whole},
		{nameFiltered, r.collectd("trim", filtered.addr, h, collectdFilter), filtered},
		{nameTelegraf, r.telegraf(telegraf.addr, h), telegraf},
		{nameExporter, r.nodeExporter(exporter), scraped},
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
