package agent

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

const (
	defaultInterval = 10 * time.Second
	backlogRecords  = 24 * 60 * 60 / 10
	// drainWindow is how long a drain is watched. The rest of a longer one is extrapolated.
	drainWindow  = 100 * time.Second
	changePeriod = 3 * time.Second
)

type link struct {
	name             string
	upKbit, downKbit int
	roundTrip        time.Duration
	loss             float64
}

var links = []link{
	{"2G", 20, 40, time.Second, 0},
	{"NB-IoT", 10, 20, 4 * time.Second, 0},
	{"Satellite", 128, 256, 1400 * time.Millisecond, 0},
	{"Lossy LTE", 256, 1000, 150 * time.Millisecond, 0.03},
}

// linkRun is one agent that drains a day's backlog through its link, while a program on it changes its status.
type linkRun struct {
	link
	device  string
	agent   *stack.Agent
	heard   *stack.Tap
	changes []time.Time
	ages    []float64 // of the changes that status has shown, in seconds

	start, end time.Time
	// These are from the start to the end.
	bytesUp, bytesBoth int64
	messages           []mqtt.Message
	drained            uint64
}

// RunLinks measures status and a backlog's drain on narrow links, side by side.
func RunLinks(t sandbox.T, out io.Writer) {
	r := newRigOn(t, cluster.Start(t, cluster.Options{}))
	samples := r.realSamples()
	var runs []*linkRun
	for _, l := range links {
		runs = append(runs, r.prepare(l, samples))
	}
	t.Logf("draining a day's backlog on each link, for up to %v", drainWindow)
	for _, run := range runs {
		run.agent.Restart()
	}
	for giveUp := time.Now().Add(drainWindow + 2*sandbox.Timeout); slices.ContainsFunc(runs, (*linkRun).running); r.sleep(100 * time.Millisecond) {
		shown := r.shownChanges()
		for _, run := range runs {
			if run.step(shown[run.device]); run.running() && time.Now().After(giveUp) {
				t.Fatalf("on %s, status shows %d of %d changes:\n%s", run.name, len(run.ages), len(run.changes), run.agent.Log())
			}
		}
	}

	fmt.Fprint(out, "| Link | Up, down and round trip | Age of status: median, worst | A day's backlog | Uplink in use | Useful bytes |\n|---|---|---|---|---|---|\n")
	for _, run := range runs {
		took := run.end.Sub(run.start).Seconds()
		shape := fmt.Sprintf("%d and %d kbit/s, %g s", run.upKbit, run.downKbit, run.roundTrip.Seconds())
		if run.loss > 0 {
			shape += fmt.Sprintf(", %g%% loss", 100*run.loss)
		}
		drain := fmt.Sprintf("%.0f s", took)
		if run.drained < backlogRecords {
			drain = fmt.Sprintf("%.0f s, extrapolated from %.0f%%", took*backlogRecords/float64(run.drained), 100*float64(run.drained)/backlogRecords)
		}
		fmt.Fprintf(out, "| %s | %s | %.1f s, %.1f s | %s | %.2f | %.2f |\n", run.name, shape, median(run.ages), slices.Max(run.ages), drain,
			float64(8*run.bytesUp)/(1000*float64(run.upKbit)*took), r.usefulBytes(run)/float64(run.bytesBoth))
	}
	fmt.Fprintln(out)
}

// realSamples returns this machine's readings, too many for gzip to find the repeats when they go round.
func (r rig) realSamples() (samples []topics.Sample) {
	heard := r.TapAs(r.broker("sampled"), r.Topic("sampler", topics.KindSample))
	agent := r.agent("sampler", r.Broker.Addr, "--interval", "200ms")
	defer agent.Kill()
	agent.Await("has sent its samples", func(uplink.Status) bool { return len(heard.Messages()) >= 60 })
	for _, m := range heard.Messages() {
		sample, _, err := topics.ParseRecord(m.Payload)
		r.must(err)
		samples = append(samples, *sample)
	}
	return samples
}

// prepare returns a stopped agent that holds an assignment and a day's backlog.
func (r rig) prepare(l link, samples []topics.Sample) *linkRun {
	run := &linkRun{link: l, device: "on-" + strings.ToLower(strings.ReplaceAll(l.name, " ", "-"))}
	r.Cluster.Apply(r.T, fmt.Sprintf(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeService,
		metadata: {name: %[1]s, namespace: default, labels: {outvane.dev/fleet: %[2]s}, annotations: {outvane.dev/devices: %[1]s}}}`, run.device, r.Fleet))
	run.agent = r.StartAgent(run.device, append(r.login(run.device), "--interval", defaultInterval.String())...)
	sandbox.Eventually(r.T, "the assignment to arrive", func() error {
		if held := run.agent.Do(http.MethodGet, "/v1/assignments", ""); !strings.Contains(held, run.device) {
			return fmt.Errorf("the agent holds %s", held)
		}
		return nil
	})
	run.agent.AwaitDrained()
	r.must(run.agent.Stop())
	r.addDay(run.agent.DataDir, samples, defaultInterval, 0)
	run.agent.Link.Shape(sandbox.Up, sandbox.Shape{BitsPerSecond: 1000 * l.upKbit, Delay: l.roundTrip / 2, Loss: l.loss})
	run.agent.Link.Shape(sandbox.Down, sandbox.Shape{BitsPerSecond: 1000 * l.downKbit, Delay: l.roundTrip / 2, Loss: l.loss})
	run.heard = r.TapAs(r.broker("heard-"+run.device), r.Topic(run.device, topics.KindBacklog), r.Topic(run.device, topics.KindSample),
		r.Topic(run.device, topics.KindReport))
	return run
}

// shownChanges returns the number of the last change that each device's EdgeService shows.
func (r rig) shownChanges() map[string]int {
	list, err := r.Cluster.Dynamic.Resource(v1alpha1.GroupVersion.WithResource("edgeservices")).List(r.context(), metav1.ListOptions{})
	r.must(err)
	shown := map[string]int{}
	for _, item := range list.Items {
		var service v1alpha1.EdgeService
		r.must(runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &service))
		if service.Status != nil && len(service.Status.Metrics) > 0 {
			shown[service.Name] = int(service.Status.Metrics[0].Sum)
		}
	}
	return shown
}

func (run *linkRun) running() bool { return run.end.IsZero() || len(run.ages) < len(run.changes) }

// step starts the clock when the agent has connected, and stops it when the day is acked or the window is over.
func (run *linkRun) step(shown int) {
	now := time.Now()
	// A change that a later one overtook counts as shown when that one is.
	for len(run.ages) < shown {
		run.ages = append(run.ages, now.Sub(run.changes[len(run.ages)]).Seconds())
	}
	if !run.end.IsZero() {
		return
	}
	status, proxy := run.agent.AwaitPending(0), run.agent.Link
	if run.start.IsZero() {
		if !status.Link.Connected {
			return
		}
		run.start, run.bytesUp, run.bytesBoth = now, -proxy.Bytes(sandbox.Up), -proxy.Bytes(sandbox.Both)
	}
	if pending := status.Buffer.Pending; pending == 0 || now.Sub(run.start) >= drainWindow {
		run.end, run.messages, run.drained = now, run.heard.Messages(), backlogRecords-min(pending, backlogRecords)
		run.bytesUp, run.bytesBoth = run.bytesUp+proxy.Bytes(sandbox.Up), run.bytesBoth+proxy.Bytes(sandbox.Both)
	} else if now.Sub(run.start) >= time.Duration(len(run.changes))*changePeriod {
		run.changes = append(run.changes, now)
		run.agent.Do(http.MethodPut, "/v1/reports/edgeservice/default/"+run.device,
			fmt.Sprintf(`{"status": {"phase": %q}, "metrics": {"change": %d}}`, []string{"Ready", "Failed"}[len(run.changes)%2], len(run.changes)))
	}
}

// usefulBytes adds up the payloads of reports and records, each the first time that it came.
func (r rig) usefulBytes(run *linkRun) (bytes float64) {
	seen := map[string]bool{}
	for _, m := range run.messages {
		lines := slices.Values([][]byte{m.Payload})
		if m.Topic == r.Topic(run.device, topics.KindBacklog) {
			var err error
			lines, err = topics.UnpackBacklog(m.Payload, topics.MaxUnpackedBytes)
			r.must(err)
		}
		var all, fresh float64
		for line := range lines {
			key := string(line)
			if stamp := (topics.Stamp{}); json.Unmarshal(line, &stamp) == nil && stamp.Validate() == nil {
				key = fmt.Sprint(stamp.RunID, " ", stamp.Seq)
			}
			if all++; !seen[key] {
				seen[key], fresh = true, fresh+1
			}
		}
		bytes += float64(len(m.Payload)) * fresh / max(all, 1)
	}
	return bytes
}
