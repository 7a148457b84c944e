package doctor

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// expectRun runs doctor, and matches its lines, each as "result step: text", against a pattern in which $ is the very end.
func expectRun(t *testing.T, o Options, pattern string) {
	t.Helper()
	var lines []string
	for f := range Run(t.Context(), o) {
		lines = append(lines, fmt.Sprintf("%s %s: %s", f.Result, f.Step, f.Text))
	}
	if out := strings.Join(lines, "\n"); !regexp.MustCompile(pattern).MatchString(out) {
		t.Errorf("nothing matches %s in:\n%s", pattern, out)
	}
}

func expect(t *testing.T, got Finding, result Result, text string) {
	t.Helper()
	if got.Result != result || !strings.Contains(got.Text, text) {
		t.Errorf("got %s: %s; want %s: %s", got.Result, got.Text, result, text)
	}
}

func TestItStopsAtAFaultOfTheConfigOrTheFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "pki")
	must(pki.Init(dir, pki.InitOptions{Hosts: []string{sandbox.FreeAddr(t)}}))
	a := must(pki.Open(dir, ""))
	defer a.Close()
	device := mqtt.Broker{Bundle: must(a.Enroll(bundle.Device, []pki.Request{{Name: "a"}}, 5*time.Hour)).Paths[0]}
	operator := mqtt.Broker{Bundle: a.PathOf(a.NameOf(bundle.Operator))}

	expectRun(t, Options{Broker: mqtt.Broker{Bundle: filepath.Join(dir, "absent.yaml")}}, `^BROKEN config: bundle: open .*absent.yaml.*$`)
	expectRun(t, Options{Broker: device, Fleet: "other"}, `^BROKEN config: .*leave --fleet out$`)
	expectRun(t, Options{Broker: device, Fleet: a.Fleet}, `^warn config: .*run outvane renew a\nok DNS: .*\nBROKEN TCP: nothing listens.*$`)
	expectRun(t, Options{Broker: operator, Fleet: a.Fleet, Authority: a}, `^ok config: .*\nok folder: `)
	must(a.Renew([]pki.Request{{Name: "signer_default"}}, time.Hour))
	expectRun(t, Options{Broker: operator, Fleet: a.Fleet, Authority: a}, `^ok config: .*\nwarn folder: .*such as that of bridge_default:`)
	expectRun(t, Options{Broker: operator, Fleet: a.Fleet, Authority: a, Device: "b"}, `BROKEN folder: b is not enrolled.*$`)
	if err := os.Truncate(filepath.Join(a.BrokerDir(), a.Fleet+".crl"), 0); err != nil {
		t.Fatal(err)
	}
	expectRun(t, Options{Broker: operator, Fleet: a.Fleet, Authority: a}, `BROKEN folder: .*\.crl is missing, damaged or out of date.*outvane init.*$`)
}

func TestOnADeviceItAsksTheAgentAndNeverLogsIn(t *testing.T) {
	broker, dir := sandbox.StartBroker(t, sandbox.BrokerOptions{}), must(os.MkdirTemp("", "outvane-")) // short enough for a socket
	defer os.RemoveAll(dir)
	o := Options{Broker: mqtt.Broker{URL: broker.URL}, Fleet: "f", Socket: filepath.Join(dir, "agent.sock")}
	expectRun(t, o, `BROKEN agent: .*no agent answers.*$`)

	acked := uplink.LinkStatus{Connected: true, Answered: true}
	for pattern, status := range map[string]uplink.Status{
		`BROKEN agent: .* of the fleet other.*$`:           {Fleet: "other", Link: acked},
		`BROKEN agent: it is not connected \(refused\).*$`: {Fleet: "f", Link: uplink.LinkStatus{Error: "refused"}},
		`ok agent: .*\nBROKEN ack: no ack comes.*$`:        {Fleet: "f", Link: uplink.LinkStatus{Connected: true}},
		`warn ack: the bridge answers, and says: full.*$`:  {Fleet: "f", Link: uplink.LinkStatus{Connected: true, Answered: true, Error: "full"}},
		`warn ack: .*the clock is not synchronized.*$`:     {Fleet: "f", Link: acked, Conditions: []topics.Condition{{Type: topics.ClockUnsynchronized, Status: true}}},
		`round trip 1.2s, rate 20.0 kbit/s, the broker hangs up on a message of 5000 bytes$`: {Fleet: "f", Link: uplink.LinkStatus{
			Connected: true, Answered: true, RoundTripSeconds: 1.23, BitsPerSecond: 20_000, Full: true, PacketLimit: &uplink.PacketLimit{RefusedBytes: 5000, HangsUp: true},
		}},
		`ok agent: .*\nok ack: the bridge acks; 3 records.*$`: {Fleet: "f", Link: acked, Buffer: topics.BufferCounts{Pending: 3}},
	} {
		agent := &httptest.Server{Listener: must(net.Listen("unix", o.Socket)), Config: &http.Server{
			Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(status) }),
		}}
		agent.Start()
		expectRun(t, o, pattern)
		agent.Close()
	}
	if strings.Contains(broker.Log(), "New client connected") {
		t.Errorf("it logged in:\n%s", broker.Log())
	}

	o.Socket, o.Wait = "", sandbox.Timeout
	bridge := must(mqtt.Dial(t.Context(), mqtt.Options{Broker: o.Broker, ClientID: "bridge", KeepAlive: time.Minute, QueueBytes: 1 << 10}, nil, func(mqtt.Message) {}))
	defer bridge.Close()
	if err := bridge.Deliver(t.Context(), mqtt.Message{Topic: topics.Probe("f"), Payload: []byte("1"), Retained: true}); err != nil {
		t.Fatal(err)
	}
	expectRun(t, o, `\nwarn TLS: .*\n.* clock: .*\nwarn ACL: anybody may read.*\nok bridge: .*\n- ack: no device is connected$`)
}

func TestItNamesAMissingKindOrRight(t *testing.T) {
	const account = "system:serviceaccount:edge:bridge"
	check := func(served []string, denied authorizationv1.ResourceAttributes) (crds, rbac Finding) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var review authorizationv1.SubjectAccessReview
			if json.NewDecoder(r.Body).Decode(&review) == nil {
				review.Status.Allowed = review.Spec.User == account && *review.Spec.ResourceAttributes != denied
				_ = json.NewEncoder(w).Encode(review)
				return
			}
			var list metav1.APIResourceList
			for _, name := range served {
				list.APIResources = append(list.APIResources, metav1.APIResource{Name: name})
			}
			_ = json.NewEncoder(w).Encode(list)
		}))
		defer server.Close()
		kubeconfig := sandbox.WriteFile(t, "kubeconfig", fmt.Sprintf(
			`{"apiVersion": "v1", "kind": "Config", "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [{"name": "c", "cluster": {"server": %q}}]}`, server.URL))
		c := &checker{Options: Options{Fleet: "f", BridgeUser: account, Cluster: func() (*inspect.Cluster, error) { return inspect.Open(kubeconfig) }}}
		return c.crds(t.Context()), c.rbac(t.Context())
	}

	crds, rbac := check([]string{"edgedevices", "edgegroups", "edgeservices", "edgeconfigs", "edgereports"}, authorizationv1.ResourceAttributes{})
	expect(t, crds, OK, "the cluster serves")
	expect(t, rbac, OK, account+" has the bridge's rights")
	crds, rbac = check([]string{"edgedevices", "edgeservices", "edgereports"},
		authorizationv1.ResourceAttributes{Group: "coordination.k8s.io", Resource: "leases", Namespace: "edge", Name: "outvane-bridge-f", Verb: "update"})
	expect(t, crds, Broken, "the cluster has no edgegroups")
	expect(t, rbac, Broken, "may not update leases")
}
