package main

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
)

const groups = `
apiVersion: outvane.dev/v1alpha1
kind: EdgeGroup
metadata: {name: everything}
---
apiVersion: outvane.dev/v1alpha1
kind: EdgeGroup
metadata: {name: simulated}
spec: {selector: {matchLabels: {device.outvane.dev/kind: simulated}}}
`

const work = `
apiVersion: outvane.dev/v1alpha1
kind: EdgeService
metadata:
  name: detector
  annotations: {outvane.dev/selector: device.outvane.dev/kind}
spec: {config: {threshold: 0.6}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: calibrate
  labels: {outvane.dev/fleet: default}
  annotations: {outvane.dev/selector: device.outvane.dev/kind}
spec:
  managedBy: outvane.dev/bridge
  completions: 4
  template:
    spec:
      restartPolicy: Never
      containers: [{name: calibrate, image: example.com/calibrate}]
`

const (
	serviceRoute = "/v1/reports/edgeservice/default/detector"
	jobDone      = `{"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}`
)

func heading(text string) { fmt.Printf("\n== %s\n", text) }

// kubectl prints a command and its output.
func (d *demo) kubectl(args ...string) {
	fmt.Printf("\n$ kubectl %s\n%s", shell(args...), d.Cluster.Kubectl(d.scope, args...))
}

// shell quotes words for pasting.
func shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !regexp.MustCompile(`^[-\w./:=,]+$`).MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func (d *demo) awaitReady(devices int) {
	d.AwaitGroup("everything", fmt.Sprint("has ", devices, " Ready devices"), func(g *v1alpha1.EdgeGroupStatus) bool {
		return int(g.Ready) == devices && len(g.Usage) > 0
	})
}

func (d *demo) showDevices() {
	heading("Each device is an EdgeDevice, and an EdgeGroup adds them up")
	for _, name := range append([]string{d.agent.Name}, d.simulated...) {
		d.AwaitDevice(name, "shows its usage", func(device *v1alpha1.EdgeDevice) bool { return len(device.Status.Usage) > 0 })
	}
	d.Cluster.Apply(d.scope, groups)
	d.awaitReady(len(d.simulated) + 1)
	d.AwaitGroup("simulated", "has its devices", func(g *v1alpha1.EdgeGroupStatus) bool { return int(g.Ready) == len(d.simulated) })
	d.kubectl("get", "edgedevices")
	d.kubectl("get", "edgegroups")
}

func (d *demo) curl(route, body string) string {
	return shell("curl", "--unix-socket", d.agent.Socket, "-X", "PUT", "http://localhost"+route, "-d", body)
}

func (d *demo) showReports() {
	heading("Programs on the devices report, and each object shows the whole fleet")
	d.Cluster.Apply(d.scope, work)
	d.agent.Do(http.MethodGet, "/v1/assignments/edgeservice/default/detector?wait=1m", "")
	d.agent.Do(http.MethodGet, "/v1/assignments/job/default/calibrate?wait=1m", "")
	for _, report := range [][2]string{
		{serviceRoute, `{"status": {"phase": "Ready"}, "metrics": {"fps": 29.5}}`},
		{"/v1/reports/job/default/calibrate", `{"status": ` + jobDone + `}`},
	} {
		fmt.Printf("\n$ %s\n%s", d.curl(report[0], report[1]), d.agent.Do(http.MethodPut, report[0], report[1]))
	}
	d.kubectl("wait", "--for=condition=Ready", "edgeservice/detector", "--timeout=2m")
	d.kubectl("wait", "--for=condition=Complete", "job/calibrate", "--timeout=2m")
	d.kubectl("get", "edgeservices,jobs")
	d.kubectl("get", "edgeservice", "detector", "-o", `jsonpath={.status.metrics}{"\n"}`)
}

func (d *demo) showOutage() {
	heading("The link of " + d.agent.Name + " is cut")
	d.agent.Link.Cut()
	d.AwaitReason(d.agent.Name, v1alpha1.ReasonLinkLost)
	d.awaitReady(len(d.simulated))
	d.kubectl("get", "edgedevices")
	d.kubectl("get", "edgegroups")
	fmt.Printf("\nThe agent goes on sampling, and holds %d records.\n", d.agent.AwaitPending(6).Buffer.Pending)

	heading("The link is back, and the backlog arrives")
	d.agent.Link.Restore()
	status := d.agent.AwaitDrained()
	if b := status.Buffer; b.Dropped > 0 || b.Acked != b.Produced {
		d.scope.Fatalf("records were lost: %+v", b)
	}
	d.awaitReady(len(d.simulated) + 1)
	d.kubectl("get", "edgegroups")
	b := status.Buffer
	fmt.Printf("\nThe agent's counts: %d produced = %d acked + %d pending + %d dropped.\n", b.Produced, b.Acked, b.Pending, b.Dropped)
	d.showHistory(b.Produced)
}

// showHistory counts the agent's first records in the bridge's store.
func (d *demo) showHistory(produced uint64) {
	samples, events := d.History(d.bridge, d.agent.Name)
	stored := uint64(events)
	for _, point := range samples {
		if uint64(point.Value) <= produced {
			stored++
		}
	}
	if stored < produced {
		d.scope.Fatalf("history holds %d of %d records", stored, produced)
	}
	fmt.Printf("The bridge's history holds all %d.\n", produced)
}

func (d *demo) showCommands() {
	heading("Try these in another terminal")
	d.inFolder("enroll", "--viewer", "demo")
	viewer := d.bundle("viewers/demo")
	kubectl := shell(sandbox.Tool(d.scope, "kubectl"), "--kubeconfig", d.Cluster.Kubeconfig)
	fmt.Printf(`
# The fleet, live. simulated-x86 loses its link for half of every minute.
%s
# Everything in Kubernetes
%s get outvane
%s describe edgedevice %s
# History, with no hole, and the events
%s
%s
# The messages themselves
%s
# Report from a shell, and see the service turn
%s
%s get edgeservices -o wide
# See who waits to join, and how to let it in
cd %s && %s
`,
		shell(d.tool, "top", "--bundle", viewer), kubectl, kubectl, d.agent.Name,
		shell("curl", d.bridge.ConsoleURL+"/api/v1/query", "-d", "query=outvane_device_cpu_usage_ratio[1m]"), shell("curl", d.bridge.ConsoleURL+"/v1/events"),
		shell(d.tool, "watch", "--bundle", viewer),
		d.curl(serviceRoute, `{"status": {"phase": "Failed", "message": "no camera"}}`), kubectl,
		shell(d.folder), shell(d.tool, "approve"))
	fmt.Printf("\nThe bridge's metrics: %s/metrics\n", d.bridge.URL)
	fmt.Printf("Its history, as a Prometheus data source for Grafana: %s\n", d.bridge.ConsoleURL)
	fmt.Printf("\nThe console: %s/\n", d.bridge.ConsoleURL)
}
