package agent

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

const (
	sendInterval = 5 * time.Minute
	// countedPeriods follow the first, which has what happens once: the connection, and the ping that tests its idle time.
	countedPeriods = 2
	periodsPerDay  = float64(24 * time.Hour / sendInterval)

	meteredGoal = 0.5e6
	beszelDay   = 3.8e6 // as its makers publish it
)

// counted is one client, with a connection that only it uses.
type counted struct {
	wire         *wire
	first, total traffic
}

// period returns the traffic of five minutes, after the first five.
func (d *counted) period() traffic {
	return traffic{stream: (d.total.stream - d.first.stream) / countedPeriods, packets: (d.total.packets - d.first.packets) / countedPeriods}
}

func (d *counted) day() float64 { return d.first.packets + d.period().packets*(periodsPerDay-1) }

// RunMetered measures a day's bytes on a metered link and at the default settings. It runs in real time: samples
// taken faster would be more alike, and so would compress too well. For a trial, BENCH_QUICK=1 takes them ten times as fast.
func RunMetered(t sandbox.T, out io.Writer) {
	interval, period := defaultInterval, sendInterval
	if os.Getenv("BENCH_QUICK") != "" {
		interval, period = interval/10, period/10
	}
	r := newRig(t)
	t.Logf("counting the bytes of a metered and of an ordinary link for %v", (1+countedPeriods)*period)
	metered, minutely, plain, bare := &counted{}, &counted{}, &counted{}, &counted{}
	all := []*counted{metered, minutely, plain, bare}
	for _, c := range all {
		c.wire = r.wire(r.Broker.Addr)
	}
	heard := r.TapAs(r.broker("heard"), r.Topic("+", topics.KindSample), r.Topic("+", topics.KindBacklog), r.Topic("+", topics.KindAck))
	r.repeatSamples("default", bare.wire.addr)
	r.agent("default", plain.wire.addr, "--interval", interval.String()).AwaitDrained()
	r.agent("minutes", minutely.wire.addr, "--interval", interval.String(), "--send-interval", (period / 5).String())
	agent := r.agent("metered", metered.wire.addr, "--interval", interval.String(), "--send-interval", period.String())
	agent.Await("is acked", func(s uplink.Status) bool { return s.Link.Answered })

	// Each count falls between two sendings.
	start := time.Now().Add(interval * 3 / 2)
	r.sleep(time.Until(start.Add(period)))
	for _, c := range all {
		c.first = r.traffic(c.wire)
	}
	before, earlier := agent.AwaitPending(0), len(heard.Messages())
	r.sleep(time.Until(start.Add((1 + countedPeriods) * period)))
	for _, c := range all {
		c.total = r.traffic(c.wire)
	}
	after, messages := agent.AwaitPending(0), heard.Messages()[earlier:]
	acked, want := after.Buffer.Acked-before.Buffer.Acked, uint64(countedPeriods*period/interval)
	if acked < want*9/10 || after.Buffer.Dropped > 0 { // a busy machine may skip a sample
		t.Fatalf("%d of %d records were acked, and %d dropped", acked, want, after.Buffer.Dropped)
	}

	if bare.period().stream < plain.period().stream/2 {
		t.Fatalf("the bare publisher has stopped: it sent %.0f bytes, and the agent %.0f", bare.period().stream, plain.period().stream)
	}

	fmt.Fprint(out, "| A day, with TLS and TCP/IP headers | Bytes | Against | Ratio |\n|---|---|---|---|\n")
	for _, line := range []struct {
		name, against string
		day, other    float64
	}{
		{"Metered: 10 s samples, sent every five minutes", "the goal", metered.day(), meteredGoal},
		{"10 s samples, sent every minute", "Beszel, as published", minutely.day(), beszelDay},
		{"At the default settings", "the floor", plain.day(), bare.day()},
		{"The floor: the same JSON from a bare publisher, with no ack", "Beszel, as published", bare.day(), beszelDay},
	} {
		fmt.Fprintf(out, "| %s | %.3f MB | %s: %s | %.2f |\n", line.name, line.day/1e6, line.against, megabytes(line.other), line.day/line.other)
	}

	fmt.Fprint(out, "\n| A sending | Sample | Batch | Acks | MQTT and TLS | TCP/IP headers | In all | The first five minutes |\n|---|---|---|---|---|---|---|---|\n")
	sendings := func(device string) float64 {
		return float64(len(payloadsOn(messages, r.Topic(device, topics.KindSample)))) / countedPeriods
	}
	each := func(device string, kind topics.Kind) (bytes float64) {
		for _, payload := range payloadsOn(messages, r.Topic(device, kind)) {
			bytes += float64(len(payload)) / countedPeriods / sendings(device)
		}
		return bytes
	}
	breakdown := func(name string, d *counted, sendings, sample, batch, acks float64) {
		stream, packets := d.period().stream/sendings, d.period().packets/sendings
		fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s | %s | %s |\n", name, byteCount(sample), byteCount(batch), byteCount(acks),
			byteCount(stream-sample-batch-acks), byteCount(packets-stream), byteCount(packets), byteCount(d.first.packets))
	}
	ofAgent := func(name, device string, d *counted) {
		breakdown(name, d, sendings(device), each(device, topics.KindSample), each(device, topics.KindBacklog), each(device, topics.KindAck))
	}
	ofAgent(fmt.Sprintf("Every five minutes, with %d records", acked/countedPeriods), "metered", metered)
	ofAgent("Every minute", "minutes", minutely)
	ofAgent("Default", "default", plain)
	breakdown("Bare publisher", bare, sendings("default"), each("default", topics.KindSample), 0, 0)
	if own := after.Link.BytesToday - before.Link.BytesToday; own > 0 { // it starts anew at midnight
		fmt.Fprintf(out, "\nThe metered agent itself counts %s a sending.\n", byteCount(float64(own)/countedPeriods))
	}
	fmt.Fprintln(out)
}

func payloadsOn(messages []mqtt.Message, topic string) (payloads [][]byte) {
	for _, m := range messages {
		if m.Topic == topic {
			payloads = append(payloads, m.Payload)
		}
	}
	return payloads
}
