package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

type demo struct {
	*stack.Stack
	scope     *sandbox.Scope
	bridge    *stack.Bridge
	agent     *stack.Agent
	tool      string // the path of outvane
	simulated []string
	// flaky is the link of the simulated device that goes on having outages.
	flaky *sandbox.Proxy
}

func start(scope *sandbox.Scope) *demo {
	fmt.Println("Building the programs. The first time, that takes a few minutes.")
	d := &demo{scope: scope, tool: sandbox.Build(scope, "outvane")}
	sandbox.Build(scope, "outvane-agent")
	sandbox.Build(scope, "outvane-bridge")

	fmt.Println("Starting mosquitto, etcd, kube-apiserver, the bridge and the devices, all on loopback.")
	d.Stack = &stack.Stack{
		T: scope, Fleet: "default", Broker: sandbox.StartBroker(scope, sandbox.BrokerOptions{}), Cluster: cluster.Start(scope, cluster.Options{}),
	}
	d.bridge = d.StartBridge()
	d.agent = d.StartAgent("this-machine", "--labels", "kind=real", "--nvml-helper", "")
	for i, name := range []string{"simulated-pi", "simulated-jetson", "simulated-x86"} {
		d.flaky = sandbox.StartProxy(scope, d.Broker.Addr)
		d.simulate(name, simulate.Boards[i], d.Broker.URLVia(d.flaky))
	}
	return d
}

func (d *demo) simulate(name string, board simulate.Board, url string) {
	device, err := simulate.New(simulate.Options{
		Broker: mqtt.Broker{URL: url}, Fleet: d.Fleet, Name: name, Interval: time.Second, Board: board, Labels: map[string]string{"kind": "simulated"},
	})
	if err != nil {
		d.scope.Fatalf("%s: %v", name, err)
	}
	ctx, stop := context.WithCancel(d.scope.Context())
	var running sync.WaitGroup
	running.Go(func() { device.Run(ctx) })
	running.Go(func() { d.obey(ctx, device, 5*float64(board.Cores)) })
	d.scope.Cleanup(func() { stop(); running.Wait() })
	d.simulated = append(d.simulated, name)
}

// obey plays a program on a simulated device: it finishes every Job, and runs every service.
func (d *demo) obey(ctx context.Context, device *simulate.Device, fps float64) {
	defer device.Waiting(topics.DefaultSource, topics.ObjectRef{})()
	for {
		assignments, changed := device.Assignments()
		device.Fetched(topics.DefaultSource, assignments...)
		for _, a := range assignments {
			body := topics.ReportBody{Status: json.RawMessage(`{"phase": "Ready"}`), Metrics: map[string]float64{"fps": fps}}
			if a.Object.Kind == "job.batch" {
				body = topics.ReportBody{Status: json.RawMessage(jobDone)}
			} else if !strings.HasPrefix(a.Object.Kind, "edgeservice.") {
				continue
			}
			if err := device.Report(a.Object, topics.DefaultSource, func(topics.ReportBody) topics.ReportBody { return body }); err != nil {
				d.scope.Logf("a simulated report failed: %v", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

// stay keeps the demo up, with an outage every minute for `outvane top` to show.
func (d *demo) stay(timeUp <-chan time.Time) {
	for cut := false; ; cut = !cut {
		select {
		case <-d.scope.Context().Done():
			return
		case <-timeUp:
			return
		case <-time.After(30 * time.Second):
		}
		if cut {
			d.flaky.Restore()
		} else {
			d.flaky.Cut()
		}
	}
}
