package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
	"github.com/outvane/outvane/cmd/outvane/internal/top"
)

func topCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show a live table of the fleet",
		Long: `Show a live table of the fleet, with devices that have a problem first.

Enter opens a device, / filters, s changes the order, r reverses it and q quits.
In a pipe, top waits for each device's next heartbeat and prints the table once.`,
		Example: `  outvane top
  outvane top --sort temperature --filter site=oslo
  outvane top | grep Lost`,
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var o top.Options
	choiceFlag(cmd, &o.Sort, "sort", "", top.Orders(), "the `order`")
	cmd.Flags().StringVar(&o.Filter, "filter", "", "`words` that must all match a name, state, version, condition or label=value")
	once := cmd.Flags().Bool("once", false, "print the table once, even on a terminal")
	wait := waitFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		m, err := monitor.Connect(ctx, monitor.Options{Broker: s.broker, Fleet: s.fleet})
		if err != nil {
			return err
		}
		defer m.Close()
		o.Fleet = s.fleet
		if _, terminal := terminalWidth(out); terminal && !*once && os.Getenv("TERM") != "dumb" {
			return top.Run(ctx, out, m.Fleet, o)
		}
		m.Settle(ctx, *wait)
		snapshot := m.Snapshot()
		switch {
		case ctx.Err() != nil:
			return errInterrupted
		case snapshot.LinkError != nil:
			return fmt.Errorf("lost the broker: %w", snapshot.LinkError)
		case len(snapshot.Devices) == 0:
			cmd.PrintErrf("The fleet %s has no devices. Check --fleet, and that the broker lets this login read it.\n", s.fleet)
		}
		return top.Print(out, snapshot, o)
	}
	return cmd
}
