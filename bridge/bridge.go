// Package bridge is the process in the cloud. It follows one fleet, stores its records
// and acks them, and writes its state to Kubernetes.
// term.go connects the parts.
package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/rs/zerolog"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/outvane/outvane/bridge/internal/history/alerts"
	"github.com/outvane/outvane/bridge/internal/history/builtin"
	"github.com/outvane/outvane/bridge/internal/history/stale"
	"github.com/outvane/outvane/bridge/internal/issuer"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/kube/leader"
	"github.com/outvane/outvane/bridge/internal/metrics"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/version"
)

// bridge is what outlasts a term of leadership.
type bridge struct {
	settings      *settings
	log           zerolog.Logger
	registry      *prometheus.Registry
	metrics       *metrics.Metrics
	alertMetrics  *alerts.Metrics // nil without the built-in store
	issuerMetrics *issuer.Metrics
	sink          stale.Store    // nil without history
	store         *builtin.Store // nil unless it is the sink
	standby       standbyWatch
	client        *kube.Client    // nil without Kubernetes
	elector       *leader.Elector // nil without an election
	term          atomic.Pointer[term]
	endTerm       atomic.Pointer[context.CancelFunc] // nil between terms
}

// Run runs a bridge until ctx ends, which is a clean stop and no error. Args
// are those of outvane-bridge, without the program's name. The log goes to stderr.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	c, err := load(args, stdout, stderr)
	if errors.Is(err, config.ErrDone) {
		return nil
	} else if err != nil {
		return err
	}
	b := &bridge{settings: c, log: c.log.Logger(stderr), registry: prometheus.NewRegistry()}
	b.registerMetrics()
	b.issuerMetrics = issuer.NewMetrics(prometheus.WrapRegistererWith(prometheus.Labels{"fleet": c.fleet}, b.registry))
	if c.remoteWrite.URL != "" {
		sink, err := c.newSink(b.log)
		if err != nil {
			return err
		}
		defer sink.Close()
		b.sink = sink
	}
	if c.checkConfig {
		fmt.Fprintf(stdout, "The settings are valid: fleet %s, broker %s.\n", c.fleet, c.broker)
		return nil
	}
	if c.kubernetes {
		if err := b.findCluster(); err != nil {
			return err
		}
	}
	closeStore, err := b.openStore(ctx)
	if err != nil {
		return err
	}
	defer closeStore()
	stopConsole, err := b.serveConsole()
	if err != nil {
		return err
	}
	defer stopConsole()
	if c.metricsListen != "" {
		stop, err := b.serveHTTP()
		if err != nil {
			return fmt.Errorf("metrics-listen: %w", err)
		}
		defer stop()
	}

	b.log.Info().Str("fleet", c.fleet).Str("version", version.String()).Msg("starting")
	// The bridge logs each failure itself, with its fix, so client-go's own log is for debugging.
	ctx = klog.NewContext(ctx, funcr.New(func(_, line string) { b.log.Debug().Str("line", line).Msg("client-go") }, funcr.Options{}))
	if b.elector == nil {
		for ctx.Err() == nil {
			b.leadUntilRestore(ctx)
		}
	} else {
		b.elector.Run(ctx, b.leadUntilRestore)
	}
	b.log.Info().Msg("stopped")
	return nil
}

func (b *bridge) registerMetrics() {
	b.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), newFleetCollector(b))
	ofFleet := prometheus.WrapRegistererWith(prometheus.Labels{"fleet": b.settings.fleet}, b.registry)
	b.metrics = metrics.New(ofFleet, b.log)
	if b.settings.hasStore() {
		b.alertMetrics = alerts.NewMetrics(ofFleet)
	}
}

func (b *bridge) leadUntilRestore(ctx context.Context) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	b.endTerm.Store(&end)
	defer b.endTerm.Store(nil)
	b.runTerm(ctx)
}

// restored ends the term, since its caches hold writes that the cluster has lost.
func (b *bridge) restored() {
	if end := b.endTerm.Swap(nil); end != nil {
		(*end)()
		b.log.Warn().Msg("the cluster has lost writes, as when etcd is restored from a backup: starting again from what it holds")
	}
}

func (b *bridge) findCluster() error {
	c := b.settings
	search := clientcmd.NewDefaultClientConfigLoadingRules()
	search.ExplicitPath, search.MigrationRules = c.kubeconfig, nil
	found := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(search, nil)
	restConfig, err := found.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("kubeconfig: no cluster is configured: give --kubeconfig, or --kubernetes=false to run without one")
	} else if err != nil {
		return fmt.Errorf("kubeconfig: %w", err)
	}
	namespace, _, err := found.Namespace()
	if err != nil {
		return fmt.Errorf("kubeconfig: %w", err)
	}
	b.client, err = kube.NewClient(restConfig, kube.Options{
		Fleet: c.fleet, Namespace: namespace, RefreshesPerSecond: c.refreshBudget, Restored: b.restored, Metrics: b.metrics, Log: b.log,
	})
	if err == nil && c.leaderElect {
		b.elector = leader.New(b.client, cmp.Or(c.leaseNamespace, namespace), c.leaseDuration)
	}
	return err
}
