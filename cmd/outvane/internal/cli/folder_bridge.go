package cli

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/issuerclient"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/show"
)

// bridgeWait is for a command that needs the bridge's answer, and optionalBridgeWait for one that can do without.
const (
	bridgeWait         = 30 * time.Second
	optionalBridgeWait = 10 * time.Second
)

func (f *folder) issuer(a *pki.Authority, wait time.Duration) issuerclient.Client {
	return issuerclient.Client{Authority: a, Broker: f.broker, Wait: wait}
}

// read loads the folder and releases its lock, so that waiting for the network or a pager blocks no other command.
func (f *folder) read() (*pki.Authority, error) {
	return f.change(func(*pki.Authority) error { return nil })
}

// change runs a function with the folder locked, and returns the Authority already closed.
func (f *folder) change(change func(*pki.Authority) error) (*pki.Authority, error) {
	a, err := f.open()
	if err != nil {
		return nil, err
	}
	defer a.Close()
	return a, change(a)
}

// sync sends the bridge what the folder knows, and records in the folder which devices have joined.
// If only the request to the bridge fails, it returns the Authority along with the error.
func (f *folder) sync(ctx context.Context, wait time.Duration) (*pki.Authority, issuerapi.Status, error) {
	a, err := f.read()
	if err != nil {
		return nil, issuerapi.Status{}, err
	}
	status, err := f.issuer(a, wait).Status(ctx)
	if err == nil {
		a, err = f.change(func(a *pki.Authority) error { return a.Record(status) })
	}
	return a, status, err
}

// trySync is sync for a command that can do without the bridge. If the bridge does not answer, it prints the warning and returns no error.
func (f *folder) trySync(cmd *cobra.Command, wait time.Duration, warning string) (*pki.Authority, issuerapi.Status, error) {
	a, status, err := f.sync(cmd.Context(), wait)
	if a != nil && err != nil {
		if a.DeviceURL() != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s, since %s.\n", warning, show.Line(err.Error()))
		}
		err = nil
	}
	return a, status, err
}

// syncIfUnknown reads the folder. If one of the names is not in it, it syncs with the bridge, since that device may have joined after the last sync.
func (f *folder) syncIfUnknown(cmd *cobra.Command, names ...string) (*pki.Authority, error) {
	a, err := f.read()
	if err == nil && a.HasTokens() && slices.ContainsFunc(names, func(name string) bool { _, known := a.Identity(name); return !known }) {
		a, _, err = f.trySync(cmd, bridgeWait, "Devices that have joined lately are not known")
	}
	return a, err
}

// reloadFlag declares --reload, and returns a function that runs the given command, if any.
func reloadFlag(cmd *cobra.Command) func() error {
	command := cmd.Flags().String("reload", "", "a shell `command` that gives the broker its changed folder, and reloads it")
	return func() error {
		if *command == "" {
			return nil
		}
		shell := exec.CommandContext(cmd.Context(), "sh", "-c", *command)
		shell.Stdin, shell.Stdout, shell.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
		if err := shell.Run(); err != nil {
			return fmt.Errorf("--reload: %w, so the broker may still admit what was revoked: fix the command, and run this again", err)
		}
		return nil
	}
}

func printBrokerChanged(w io.Writer, a *pki.Authority) {
	fmt.Fprintf(w, "%s has changed: give it to the broker, and reload that (SIGHUP).\n", show.Text(a.BrokerDir()))
}
