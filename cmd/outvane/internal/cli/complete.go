package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
)

// completeDevices offers the devices of which the broker has retained something.
func (s *settings) completeDevices(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	// Cobra has parsed the flags of the line that is being completed only now.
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
