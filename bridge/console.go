package bridge

import (
	"fmt"

	"github.com/outvane/outvane/bridge/internal/console"
)

// serveConsole starts the console, if it has an address.
func (b *bridge) serveConsole() (stop func(), err error) {
	c := b.settings
	if c.console.Listen == "" {
		return func() {}, nil
	}
	history := console.History{Store: b.store, Caveats: b.standby.caveats, Missing: "this bridge keeps no history, because it has --history=false"}
	if c.remoteWrite.URL != "" {
		history.Missing = "this bridge sends history to the receiver of its --remote-write: query that"
	}
	server := console.New(c.console, b.log)
	server.ServeHistory(history)
	server.ServeAlerts(b.activeAlerts)
	addr, stop, err := server.Start()
	if err != nil {
		return nil, fmt.Errorf("console-listen: %w", err)
	}
	b.log.Info().Stringer("address", addr).Bool("tls", c.console.CertFile != "").Msg("the console is listening")
	return stop, nil
}
