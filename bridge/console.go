package bridge

import (
	"context"
	"errors"
	"fmt"

	"github.com/outvane/outvane/bridge/internal/console"
	"github.com/outvane/outvane/bridge/internal/console/gather"
	"github.com/outvane/outvane/bridge/internal/console/pages"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/protocol/query"
	"github.com/outvane/outvane/topics"
)

// resolveQuery checks the settings with which the console reads another store.
func (c *settings) resolveQuery(s *config.Set) error {
	// People export the variable for the tool, in the shell in which they start a bridge.
	if s.Origin("query-url") == topics.FromVariable && (c.remoteWrite.URL == "" || c.console.Listen == "") {
		c.query = query.Config{}
	}
	switch q := c.query; {
	case q.URL == "" && q.TokenFile == "" && len(q.Headers) == 0 && q.TLS == config.TLS{}:
		return nil
	case q.URL == "":
		return errors.New("query-url: is not set, but settings for it are: give the store's URL, or leave them out")
	case c.remoteWrite.URL == "":
		return errors.New("query-url: applies only to history that goes to another store: add --remote-write, or leave it out")
	case c.console.Listen == "":
		return errors.New("query-url: only the console reads it: add --console-listen, or leave it out")
	}
	_, err := c.query.Open(c.broker.Plaintext, nil)
	return err
}

// serveConsole starts the console, if it has an address.
func (b *bridge) serveConsole() (stop func(), err error) {
	c := b.settings
	if c.console.Listen == "" {
		return func() {}, nil
	}
	history := console.History{Store: b.store, Caveats: b.standby.caveats, Missing: "this bridge keeps no history, because it has --history=false"}
	o := gather.Options{
		Fleet: c.fleet, Term: b.consoleTerm, Store: b.store, Alerts: b.activeAlerts, Caveats: b.standby.caveats, SignIn: c.console.TokenFile != "",
		NoHistory: "This bridge has --history=false, so it keeps no history and evaluates no alerts. Leave that out to get them.",
	}
	if c.remoteWrite.URL != "" {
		history.Missing = "this bridge sends history to the receiver of its --remote-write: query that"
		o.NoHistory = "This bridge sends history to the receiver of its --remote-write. Give it that store's --query-url to see history and alerts here."
	}
	if c.query.URL != "" {
		warn := func(warning string) { b.log.Warn().Str("warning", warning).Msg("the store at query-url warns") }
		if o.Remote, err = c.query.Open(c.broker.Plaintext, warn); err != nil {
			return nil, err
		}
	}
	if b.client != nil {
		o.ClusterError = b.clusterError
	}
	ctx, endQueries := context.WithCancel(context.Background())
	source, server := gather.New(ctx, o), console.New(c.console, b.log)
	server.ServeHistory(history)
	server.ServeAlerts(b.activeAlerts)
	server.ServeViews(source, pages.SignIn)
	pages.Register(server.ServeMux, source)
	addr, stopServer, err := server.Start()
	if err != nil {
		endQueries()
		return nil, fmt.Errorf("console-listen: %w", err)
	}
	b.log.Info().Stringer("address", addr).Bool("tls", c.console.CertFile != "").Msg("the console is listening")
	return func() {
		stopServer()
		if endQueries(); o.Remote != nil {
			o.Remote.Close()
		}
	}, nil
}

func (b *bridge) consoleTerm() (gather.Term, bool) {
	t := b.term.Load()
	if t == nil {
		return gather.Term{}, false
	}
	return gather.Term{Fleet: t.Fleet, Known: t.knownDevices, Issuer: t.issuer, Devices: t.devices, Objects: t.objects}, true
}

// clusterError says why the console cannot vouch for the cluster's objects.
func (b *bridge) clusterError() error {
	switch t := b.term.Load(); {
	case b.elector != nil && !b.elector.LeaseReachable():
		return errors.New("the bridge cannot reach its Lease in the cluster")
	case t == nil:
		return errors.New("only the bridge that leads reads the cluster")
	case !t.synced.Load():
		return errors.New("the bridge has not been able to list the EdgeDevices")
	}
	return nil
}
