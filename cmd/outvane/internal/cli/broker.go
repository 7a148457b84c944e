package cli

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/move"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/show"
)

func brokerCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "broker",
		Short: "Move the fleet to another broker, with no visit to any device",
		Example: `  outvane broker move new.example.com
  outvane broker status
  outvane broker finish`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(brokerMoveCommand(s), brokerStatusCommand(s), brokerFinishCommand(s))
	return cmd
}

func brokerMoveCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move NAME[:PORT]...",
		Short: "Order every device to use another address",
		Long: `Sign an order to use the first NAME, for the bridge to pass on. The others are only
added to the broker's certificate. It may be another machine, or another name of the same.

A device keeps the new address only once acks come through it. Otherwise it goes back,
and tries again later. To undo a move, move to the old address.`,
		Example: `  outvane broker move new.example.com
  outvane broker move new.example.com:9883 --device-port 9893`,
		Args:              argCount(1, math.MaxInt),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := folderFlag(cmd, s)
	devicePort := cmd.Flags().Int("device-port", 0, "the new broker's device `port`; without it, the same as the old one's")
	cmd.RunE = func(cmd *cobra.Command, hosts []string) error {
		var moved pki.Moved
		a, err := f.change(func(a *pki.Authority) (err error) {
			moved, err = a.MoveBroker(hosts, *devicePort)
			return err
		})
		if err != nil {
			return err
		}
		w := cmd.OutOrStdout()
		fmt.Fprintf(w, "Signed the order to move to %s, whose device port is %d.\n\n", moved.Order.Broker, moved.Order.DevicePort)
		fmt.Fprintf(w, "1. Give %s to the broker at that address, and start or reload it.\n", shellQuote(a.BrokerDir()))
		if filepath.Ext(moved.Config) == ".new" {
			fmt.Fprintf(w, "   mosquitto.conf has been edited, and is left alone: merge %s into it.\n", shellQuote(moved.Config))
		}
		fmt.Fprintf(w, "2. Give %s to the bridge, which needs no restart.\n", shellQuote(a.PathOf(a.NameOf(bundle.Bridge))))
		fmt.Fprintln(w, "3. Keep the old broker running until outvane broker status shows that all have moved.")
		if moved.OldConfig != "" {
			fmt.Fprintf(w, "   If it restarts, it needs %s, which has its listeners.\n", shellQuote(moved.OldConfig))
		}
		return nil
	}
	return cmd
}

// moveProgress returns how far each device has got with the move. A broker that does not answer is named on stderr, and its devices count as away.
func (f *folder) moveProgress(cmd *cobra.Command) ([]move.Device, error) {
	a, err := f.read()
	if err != nil {
		return nil, err
	} else if order, _ := a.Move(); order == nil {
		return nil, errors.New("no move has been ordered: see outvane broker move --help")
	}
	if a.HasTokens() {
		if a, _, err = f.trySync(cmd, optionalBridgeWait, "Devices that have joined lately may be missing"); err != nil {
			return nil, err
		}
	}
	devices, unanswered := move.Progress(cmd.Context(), a, bridgeWait)
	for _, err := range unanswered {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s.\n", show.Line(err.Error()))
	}
	return devices, nil
}

func brokerStatusCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show who has moved, and who is still away", Example: "  outvane broker status -o csv", Args: argCount(0, 0)}
	f, format := folderFlag(cmd, s), listingFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		devices, err := f.moveProgress(cmd)
		if err != nil {
			return err
		}
		list := show.NewListing("name", "state", "broker", "why")
		for _, d := range devices {
			list.Add(show.String(d.Name), show.String(string(d.State)), show.String(d.Broker), show.String(d.Why))
		}
		if err := list.Write(cmd.OutOrStdout(), *format); err != nil || *format != show.AsTable {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "\nMoved: %d of %s.\n", len(devices)-len(move.Behind(devices)), show.Plural(len(devices), "device"))
		return err
	}
	return cmd
}

func brokerFinishCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{Use: "finish", Short: "Take the bridge off the old broker, once all have moved", Example: "  outvane broker finish", Args: argCount(0, 0)}
	f := folderFlag(cmd, s)
	force := cmd.Flags().Bool("force", false, "finish though some have not moved, which then need a new bundle or join file by hand")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		devices, err := f.moveProgress(cmd)
		if err != nil {
			return err
		}
		if behind := move.Behind(devices); len(behind) > 0 && !*force {
			return fmt.Errorf("%s would be left behind, such as %s: wait, retire them, or give --force",
				show.Plural(len(behind), "device"), strings.Join(behind[:min(len(behind), 5)], ", "))
		}
		a, err := f.change(func(a *pki.Authority) error {
			_, err := a.FinishMove()
			return err
		})
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Give %s to the bridge. Then the old broker can go.\n"+
				"Viewers, and join files and bundles that no device has used yet, still name it: renew or make them again.\n", shellQuote(a.PathOf(a.NameOf(bundle.Bridge))))
		}
		return err
	}
	return cmd
}
