package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
)

// completeDevices completes the names of devices that have a retained message on the broker.
func (s *settings) completeDevices(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	// Load again, since cobra parses the flags of the line being completed only after PersistentPreRunE.
	if s.load() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	m, err := monitor.Connect(ctx, monitor.Options{Broker: s.broker, Fleet: s.fleet})
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	m.Close()
	for _, d := range m.Snapshot().Devices {
		if strings.HasPrefix(d.Name, prefix) && !slices.Contains(args, d.Name) {
			names = append(names, d.Name)
		}
	}
	slices.Sort(names)
	return names, cobra.ShellCompDirectiveNoFileComp
}
