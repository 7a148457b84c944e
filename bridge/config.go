package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/bridge/internal/controllers/nodes"
	"github.com/outvane/outvane/bridge/internal/controllers/objects"
	"github.com/outvane/outvane/bridge/internal/history/alerts"
	"github.com/outvane/outvane/bridge/internal/history/remotewrite"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/query"
	"github.com/outvane/outvane/topics"
)

// settings are the bridge's flags, variables and file.
type settings struct {
	sections
	storeSettings
	broker mqtt.Broker
	log    config.Log
	fleet  string

	kubernetes       bool
	kubeconfig       string
	refreshBudget    int
	workloadCounters bool
	rules            []rules.Rule
	assigning        objects.Limits

	leaderElect    bool
	leaseNamespace string
	leaseDuration  time.Duration

	nodes, nodeTaint          string
	nodePods, nodeKubeletPort int
	nodePodCIDRs              int

	remoteWrite    remotewrite.Config
	remoteWriteTLS config.TLS
	query          query.Config

	alerts alerts.Config

	metricsListen   string
	metricsReadings bool

	limits        fleet.Limits
	unpackedBytes int64
	checkConfig   bool
}

// sections are the parts of the file that have no flag.
type sections struct {
	Rules []rules.Custom `yaml:"rules"`
}

func declare() (*settings, *config.Set) {
	c := &settings{
		fleet: "default", refreshBudget: 10, leaseDuration: 15 * time.Second, nodes: "off", nodeTaint: nodes.DefaultTaint,
		limits: fleet.DefaultLimits(), unpackedBytes: topics.MaxUnpackedBytes, assigning: objects.DefaultLimits(),
	}
	s := config.NewSet("outvane-bridge", "Subscribes to a fleet's devices, acks their records, and writes their state into Kubernetes.")
	c.broker.Declare(s)
	c.log.Declare(s)
	s.CheckedVar(&c.fleet, "fleet", input.CheckName, "the fleet's `name`")

	s.BoolVar(&c.kubernetes, "kubernetes", true, "write to a cluster; with --kubernetes=false, serve history and metrics alone")
	s.StringVar(&c.kubeconfig, "kubeconfig", "", "the cluster's kubeconfig `file`; without it, as kubectl and pods find theirs")
	s.CountVar(&c.refreshBudget, "refresh-budget", 1, 10_000, "the `number` of writes a second that may refresh usage, counters and lastVerifiedTime")
	s.BoolVar(&c.workloadCounters, "workload-counters", false, "write the replica counters of workloads, where no controller manager does")
	c.assigning.Declare(s)

	s.BoolVar(&c.leaderElect, "leader-elect", true, "take turns with the fleet's other bridges, by a Lease")
	s.StringVar(&c.leaseNamespace, "lease-namespace", "", "the Lease's `namespace`; without it, the pod's or the kubeconfig's")
	s.PeriodVar(&c.leaseDuration, "lease-duration", 2*time.Second, 10*time.Minute, "the `duration` after which a dead leader is replaced")

	s.ChoiceVar(&c.nodes, "nodes", []string{"off", "register", "augment"}, "the `mode` for Nodes: off, register or augment")
	s.CheckedVar(&c.nodeTaint, "node-taint", nodes.CheckTaint, "the NoSchedule `taint` of a registered Node, or none")
	s.CountVar(&c.nodePods, "node-pods", 0, 10_000, "the `number` of pods that a registered Node offers")
	s.CountVar(&c.nodePodCIDRs, "node-pod-cidrs", 0, 10_000_000, "the `number` of pod CIDRs that registered Nodes may take, where the cluster gives each Node one")
	s.CountVar(&c.nodeKubeletPort, "node-kubelet-port", 0, 65535, "the kubelet `port` that a registered Node publishes; 0 for none")

	c.declareStore(s)
	c.alerts.Declare(s)

	w := &c.remoteWrite
	s.StringVar(&w.URL, "remote-write", "", "the `URL` of a Prometheus remote-write receiver, to keep history in")
	s.StringVar(&w.BearerTokenFile, "remote-write-token-file", "", "a `file` with the receiver's bearer token")
	s.StringVar(&w.Username, "remote-write-username", "", "the `name` for the receiver's basic authentication")
	s.StringVar(&w.PasswordFile, "remote-write-password-file", "", "a `file` with that name's password")
	s.MapVar(&w.Headers, "remote-write-header", func(_, _ string) error { return nil }, "more headers for the receiver, as `pairs` such as X-Scope-OrgID=edge")
	w.Retention = remotewrite.DefaultRetention
	s.PeriodVar(&w.Retention, "remote-write-retention", time.Hour, 100*365*24*time.Hour, "the `duration` for which VictoriaMetrics keeps history, where the bridge cannot ask it")
	c.remoteWriteTLS.Declare(s, "remote-write-", "the receiver")
	c.query.Declare(s, "the receiver's query API, from which the console reads history and alerts")

	s.CheckedVar(&c.metricsListen, "metrics-listen", checkAddress, "the `address` of /metrics, /healthz and /readyz, such as :9464")
	s.BoolVar(&c.metricsReadings, "metrics-readings", false, "also serve each device's newest readings on /metrics")

	l := &c.limits
	s.CountVar(&l.Devices, "max-devices", 1, 10_000_000, "the `number` of devices that the bridge takes")
	s.CountVar(&l.MessagesPerSec, "max-message-rate", 1, 1_000_000, "the `number` of messages a second that one device may send")
	s.BytesVar(&l.MessageBytes, "max-message-bytes", 8<<10, 16<<20, "the largest `size` of one MQTT message")
	s.BytesVar(&c.unpackedBytes, "max-unpacked-bytes", 64<<10, 256<<20, "the largest `size` of one backlog batch, unpacked")
	s.BytesVar(&l.ReportBytes, "max-report-bytes", 1<<10, 4<<20, "the largest `size` of one report")
	s.CountVar(&l.Reports, "max-reports", 1, 4096, "the `number` of reports that one device may hold")
	s.CountVar(&l.ReportDepth, "max-report-depth", 2, 256, "the `number` of levels that a report may nest")

	s.ActionVar(&c.checkConfig, "check-config", "check the settings and exit")
	return c, s
}

func load(args []string, stdout, stderr io.Writer) (*settings, error) {
	c, s := declare()
	if err := config.Load(s, &c.sections, args, stdout); err != nil {
		return nil, err
	}
	s.WarnOfIgnored(c.log.Logger(stderr))
	endpoint, err := c.broker.Resolve()
	if err != nil {
		return nil, err
	}
	if err := endpoint.Bundle.CheckRole(bundle.Bridge); err != nil {
		return nil, fmt.Errorf("bundle: %s %w", c.broker.Bundle, err)
	}
	switch w := c.remoteWrite; {
	case w.URL == "" && (w.BearerTokenFile+w.Username+w.PasswordFile != "" || len(w.Headers) > 0 || w.Retention != remotewrite.DefaultRetention || c.remoteWriteTLS != config.TLS{}):
		// Devices would be told to let go of records that nothing has stored.
		return nil, errors.New("remote-write: is not set, but settings for the receiver are: give its URL, or leave them out")
	case !c.kubernetes && c.nodes != "off":
		return nil, errors.New("nodes: needs a cluster: leave out --kubernetes=false")
	case c.metricsReadings && c.metricsListen == "":
		return nil, errors.New("metrics-readings: needs an address: add --metrics-listen :9464")
	}
	if err := c.checkReceiverPlaintext(); err != nil {
		return nil, fmt.Errorf("remote-write: %w", err)
	}
	if err := cmp.Or(c.resolveStore(s), c.resolveQuery(s), c.assigning.Validate(), c.alerts.Check(c.hasStore(), c.broker.Plaintext)); err != nil {
		return nil, err
	}
	c.rules = rules.Builtin(rules.Options{WorkloadCounters: c.workloadCounters})
	for i, custom := range c.Rules {
		rule, err := custom.Rule()
		if err != nil {
			return nil, fmt.Errorf("rules[%d]: %w", i, err)
		}
		if slices.ContainsFunc(c.rules, func(r rules.Rule) bool { return r.Kind.GroupKind() == rule.Kind.GroupKind() }) {
			return nil, fmt.Errorf("rules[%d]: %s already has a rule: remove this one", i, rule.Kind.GroupKind())
		}
		c.rules = append(c.rules, rule)
	}
	return c, nil
}

func checkAddress(text string) error {
	if _, _, err := net.SplitHostPort(text); text != "" && err != nil {
		return errors.New("use host:port or :port, as in :9464")
	}
	return nil
}

// checkReceiverPlaintext need only look at the one URL, since the sink follows no redirect.
func (c *settings) checkReceiverPlaintext() error {
	w, plaintext := c.remoteWrite, c.broker.Plaintext
	u, err := url.Parse(strings.TrimSpace(w.URL))
	if err != nil {
		return nil //nolint:nilerr // the sink refuses it, and does not quote it
	}
	hasSecret := w.BearerTokenFile+w.PasswordFile != "" || slices.ContainsFunc(slices.Collect(maps.Keys(w.Headers)), config.IsSecretName)
	return cmp.Or(plaintext.Check(u, hasSecret), plaintext.CheckProxy(u))
}

func (c *settings) newSink(log zerolog.Logger) (sink *remotewrite.Sink, err error) {
	if c.remoteWriteTLS != (config.TLS{}) {
		if c.remoteWrite.TLS, err = c.remoteWriteTLS.Load(); err != nil {
			return nil, fmt.Errorf("the receiver's TLS files: %w", err)
		}
	}
	return remotewrite.New(c.remoteWrite, c.fleet, log)
}
