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
	folder    string // in which outvane init has run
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
	d.Stack = &stack.Stack{T: scope, Fleet: "default", Cluster: cluster.Start(scope, cluster.Options{})}
	d.startBroker()
	d.bridge = d.StartBridge("--bundle", d.bundle("bridge"))
	d.agent = d.StartAgent("this-machine", "--bundle", d.enroll("this-machine", "kind=real,site=lab"), "--nvml-helper", "")
	for i, name := range []string{"simulated-pi", "simulated-jetson", "simulated-x86"} {
		d.flaky = sandbox.StartProxy(scope, d.Broker.Addr)
		o := simulate.Options{Broker: mqtt.Broker{URL: d.Broker.URLVia(d.flaky)}, Name: name, Interval: time.Second, Board: simulate.Boards[i]}
		d.simulate(o, "kind=simulated,site=lab")
	}
	return d
}

func (d *demo) simulate(o simulate.Options, labels string) *simulate.Device {
	o.Fleet, o.Broker.Bundle = d.Fleet, d.enroll(o.Name, labels)
	login, err := o.Broker.Resolve()
	if err != nil {
		d.scope.Fatalf("%s: %v", o.Name, err)
	}
	amend := o.AmendState
	o.AmendState = func(s *topics.State) {
		// The bridge takes the labels from the certificate.
		s.Certificate, s.CertificateExpiry = login.Certificate().Raw, login.Certificate().NotAfter
		if amend != nil {
			amend(s)
		}
	}
	device, err := simulate.New(o)
	if err != nil {
		d.scope.Fatalf("%s: %v", o.Name, err)
	}
	ctx, stop := context.WithCancel(d.scope.Context())
	var running sync.WaitGroup
	running.Go(func() { device.Run(ctx) })
	running.Go(func() { d.obey(ctx, device, o.Board) })
	d.scope.Cleanup(func() { stop(); running.Wait() })
	d.simulated = append(d.simulated, o.Name)
	return device
}

// obey plays a program on a simulated device: it finishes every Job, and runs every service.
func (d *demo) obey(ctx context.Context, device *simulate.Device, board simulate.Board) {
	defer device.Waiting(topics.DefaultSource, topics.ObjectRef{})()
	for {
		assignments, changed := device.Assignments()
		device.Fetched(topics.DefaultSource, assignments...)
		for _, a := range assignments {
			body := reportOn(a.Object.Name, board)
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
