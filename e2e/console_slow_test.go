//go:build slow

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func TestSlowTheConsoleReadsAnotherStoreAndSaysWhatItHasLost(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	rules := filepath.Join(sandbox.Root(t), "configs", "prometheus", "alerts.yml")
	store := sandbox.StartPrometheus(t, sandbox.PrometheusOptions{Config: fmt.Sprintf("global: {evaluation_interval: 1s}\nrule_files: [%q]\n", rules)})
	link := sandbox.StartProxy(t, s.Broker.Addr)
	v := visitConsole(t, s.StartBridge("--broker", s.Broker.URLVia(link), "--remote-write", store.WriteURL, "--query-url", store.URL).ConsoleURL)
	agent := s.StartAgent("pi", "--labels", "site=oslo")
	v.await("/v1/devices/pi?range=1m", `"history":\{"state":"up"\}`, `"cluster":\{"state":"off"`, `"title":"Memory"`)
	v.await("/v1/timeline", `\},"alerts":\[`)

	agent.Link.Cut()
	v.await("/v1/timeline", `"type":"Offline"`)
	agent.AwaitPending(8)
	agent.Link.Restore()
	v.await("/v1/devices/pi?range=5m", `"cause":"The link was down"`, `"type":"Online"`)
	v.await("/availability.csv?by=site&range=5m", `\noslo,1,0\.\d+,`)

	store.Kill()
	v.await("/v1/timeline", `"history":\{"state":"down"`, `"alertsMissing":"History cannot be read`, `"missing":"History cannot be read`)
	link.Cut()
	v.await("/v1/fleet", `"broker":\{"state":"down"`, `"byState":\{"unknown":1\}`, `"subject":"The bridge"`)
}

func TestSlowAStandbysConsoleShowsNoHealth(t *testing.T) {
	s := newStack(t)
	visitConsole(t, s.StartBridge("--history=false").ConsoleURL).await("/v1/timeline", `"broker":\{"state":"up"`, `"alertsMissing":"[^"]*--history=false`)
	v := visitConsole(t, s.StartBridge("--history=false").ConsoleURL)
	v.await("/v1/fleet", `"attention":\[\{"health":"bad","subject":"The bridge","reason":"This bridge does not lead`)
	v.await("/v1/devices/pi", "^503 ")
}

func TestSlowTheConsoleTellsAJobsDevicesApart(t *testing.T) {
	s := newStack(t)
	v, name := visitConsole(t, s.StartBridge().ConsoleURL), named(s, "job")
	done, busy := s.StartAgent(named(s, "done"), "--labels", "site=oslo"), s.StartAgent(named(s, "busy"), "--labels", "site=oslo")
	v.await("/v1/fleet?label=site=oslo", `"total":2`)
	s.Cluster.Apply(t, fmt.Sprintf(`{apiVersion: batch/v1, kind: Job,
  metadata: {name: %s, labels: {outvane.dev/fleet: %s}, annotations: {outvane.dev/selector: device.outvane.dev/site=oslo}},
  spec: {managedBy: outvane.dev/bridge, template: {spec: {restartPolicy: Never, containers: [{name: a, image: example.com/a}]}}}}`, name, s.Fleet))
	done.Do(http.MethodGet, "/v1/assignments/job/default/"+name+"?wait=1m", "")
	done.Do(http.MethodPut, "/v1/reports/job/default/"+name, `{"status": {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}}`)
	v.await("/v1/objects/job/default/"+name, `"state":"Waiting"`, done.Name+`","health":"good","state":"Complete"`, busy.Name+`","health":"unknown","state":"No report"`)
	v.await("/v1/objects?kind=job", `"assigned":2,"ready":1,"failed":0,"unknown":1`)
}

// startKubelet stands in for a kubelet's port-forward, and leads every port to one address.
func startKubelet(t *testing.T, target string) (port string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := httpstream.Handshake(r, w, []string{"portforward.k8s.io"}); err != nil {
			return
		}
		connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
			if stream.Headers().Get(corev1.StreamType) != corev1.StreamTypeData {
				return nil
			}
			pod, err := net.Dial("tcp", target)
			if err != nil {
				return err
			}
			go func() { defer pod.Close(); _, _ = io.Copy(pod, stream) }()
			go func() { <-replied; _, _ = io.Copy(stream, pod) }()
			return nil
		})
		if connection != nil {
			<-connection.CloseChan()
		}
	}))
	t.Cleanup(server.Close)
	return portOf(server.URL)
}

// bridgePod has the files where the chart puts them. It takes a name and a kubelet's port.
const bridgePod = `
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: %[1]s}}
---
{apiVersion: v1, kind: Secret, metadata: {name: console, namespace: %[1]s}, stringData: {token: "sesame-for-the-console\n"}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: outvane-bridge-%[1]s, namespace: %[1]s}, spec: {holderIdentity: bridge-0_ABCD}}
---
apiVersion: v1
kind: Node
metadata: {name: %[1]s}
status: {addresses: [{type: InternalIP, address: 127.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: %[2]s}}}
---
apiVersion: v1
kind: Pod
metadata: {name: bridge-0, namespace: %[1]s}
spec:
  nodeName: %[1]s
  containers: [{name: bridge, image: example.com/bridge}]
  volumes:
    - name: config
      projected: {sources: [{secret: {name: console, items: [{key: token, path: console/token}, {key: token, path: console/tls.crt}]}}]}
`

func TestSlowTheToolOpensTheConsoleOfABridgeInACluster(t *testing.T) {
	s, cert := newStackWith(t, nil, sandbox.BrokerOptions{}), sandbox.NewPKI(t).Server
	bridge := s.StartBridge("--console-token-file", sandbox.WriteFile(t, "token", "sesame-for-the-console"), "--console-cert-file", cert.CertFile, "--console-key-file", cert.KeyFile)
	tool := sandbox.Command{Path: sandbox.Build(t, "outvane"), Args: []string{"console", "--fleet", s.Fleet, "--kubeconfig", shared.Kubeconfig}}
	if out, err := tool.Output(t); err == nil || !strings.Contains(out+err.Error(), "no bridge holds the Lease") {
		t.Fatalf("with no bridge: %s %v", out, err)
	}
	shared.Apply(t, fmt.Sprintf(bridgePod, s.Fleet, startKubelet(t, strings.TrimPrefix(bridge.ConsoleURL, "http://"))))
	running := tool.Start(t)
	running.AwaitLog("Forwarding")
	address := regexp.MustCompile(`(http://127.0.0.1:\d+)(/signin\S+)`).FindStringSubmatch(running.Log())
	if address == nil || strings.Contains(running.Log(), "sesame-for-the-console") {
		t.Fatalf("it printed %s", running.Log())
	}
	v := visitConsole(t, address[1])
	v.await("/v1/status", "^401 ")
	v.await(address[2], "^200 ")
	v.await("/v1/status", `"fleet":"`+s.Fleet)
	if err := running.Stop(); err != nil {
		t.Error(err)
	}
}
