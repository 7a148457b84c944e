package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

// signage fails on every device with a GPU, and none of those is in its first wave.
const signage = `
apiVersion: outvane.dev/v1alpha1
kind: EdgeService
metadata:
  name: signage
  annotations: {outvane.dev/selector: device.outvane.dev/role=shop, kubernetes.io/change-cause: Play 4K video}
spec:
  config: {resolution: 2160}
  rollout: {waves: [1, "75%", "100%"], soak: 1s, maxFailures: 0, first: {matchLabels: {device.outvane.dev/ring: canary}}}
`

const (
	shopInterval = 15 * time.Second
	shopHistory  = 6 * time.Hour
)

// fillConsole adds made-up shops with a past and with faults, and a real agent that waits to join.
func (d *demo) fillConsole() {
	heading("Made-up shops at three sites send six hours of backlog, for the console to show")
	var shops []string
	for _, site := range []string{"lyon", "oslo", "porto"} {
		for i, board := range simulate.Boards {
			o := simulate.Options{Name: fmt.Sprintf("sim-%s-%d", site, i+1), Board: board, Interval: shopInterval, Backlog: int(shopHistory / shopInterval)}
			labels := "kind=simulated,role=shop,site=" + site
			switch o.Name {
			case "sim-lyon-1":
				labels += ",ring=canary"
			case "sim-oslo-2":
				o.AmendState, o.AmendSample = crashLoop.amendState, crashLoop.amendSample
			}
			o.Broker.URL = d.Broker.URL
			if device := d.simulate(o, labels); o.AmendSample != nil {
				device.Event(topics.Event{Type: topics.WorkloadFailed, Message: crashLoop.summary(), Workload: new(topics.WorkloadFault(crashLoop))})
			}
			shops = append(shops, o.Name)
		}
	}
	joinFile := filepath.Join(d.scope.TempDir(), "join.yaml")
	d.inFolder("token", "create", "--out", joinFile, "--labels", "site=porto")
	d.StartAgent("new-till", "--broker=", "--bundle", joinFile)

	for _, name := range shops {
		d.AwaitReason(name, topics.EdgeReady)
	}
	d.Cluster.Apply(d.scope, signage)
	for path, text := range map[string]string{
		"joining": `"waiting":[{`, "objects/edgeservice/default/signage": `"phase":"Halted"`, "devices/sim-oslo-2": `"state":"crashLooping"`,
	} {
		sandbox.Eventually(d.scope, "the console has "+text, func() error {
			page, err := sandbox.Get(d.bridge.ConsoleURL + "/v1/" + path)
			if err == nil && !strings.Contains(page, text) {
				err = fmt.Errorf("it has %.2000s", page)
			}
			return err
		})
	}
	fmt.Println("A container crash-loops on sim-oslo-2, the rollout of signage has halted, and new-till waits to join.")
}

// reportOn returns what a made-up program says of a service.
func reportOn(service string, board simulate.Board) topics.ReportBody {
	if service == "signage" && board.GPU != "" {
		return topics.ReportBody{Status: json.RawMessage(`{"phase": "Failed", "message": "the display does not take 3840x2160"}`)}
	}
	return topics.ReportBody{Status: json.RawMessage(`{"phase": "Ready"}`), Metrics: map[string]float64{"fps": 5 * float64(board.Cores)}}
}

type madeUpFault topics.WorkloadFault

var crashLoop = madeUpFault{
	Kind: topics.ContainerWorkload, Name: "people-counter", State: topics.StateCrashLooping, Restarts: 14, ExitCode: new(int64(137)), Cause: "out of memory",
	Since: time.Now().Add(-20 * time.Minute), LastRestart: time.Now(),
}

func (f madeUpFault) summary() string {
	return fmt.Sprintf("The container %s is crash-looping, with %d restarts (%s)", f.Name, f.Restarts, f.Cause)
}

func (f madeUpFault) amendState(s *topics.State) {
	s.WorkloadFaults = []topics.WorkloadFault{topics.WorkloadFault(f)}
	s.Conditions = append(s.Conditions, topics.Condition{Type: topics.ContainerFailed, Status: true, Reason: "Simulated", Message: f.summary()})
}

func (f madeUpFault) amendSample(s *topics.Sample) {
	s.Conditions = append(s.Conditions, topics.ContainerFailed)
	s.Containers = []topics.Container{
		{Name: f.Name, State: f.State, Image: "example.com/people-counter:2.4", Restarts: &f.Restarts, LastExitCode: f.ExitCode},
		{Name: "player", State: topics.StateRunning, Image: "example.com/player:1.9", CPUCores: new(0.4 + rand.Float64()/10), MemoryBytes: new(int64(180 << 20))},
	}
}
