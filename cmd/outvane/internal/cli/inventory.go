package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/cmd/outvane/internal/inventory"
	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/show"
)

func inventoryCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inventory",
		Short: "List what each device is and runs, also while it is offline",
		Long: `List what each device is and runs, and how old that answer is.

The broker has every field. The cluster has fewer, and knows when an offline device
was last heard, as does --query-url. The broker or the cluster will do alone.`,
		Example: `  outvane inventory --where 'kernel=5.15.*'
  outvane inventory -l site=oslo --fields serial,macs,package.openssl
  outvane inventory -o csv > fleet.csv`,
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	s.queryFlags(cmd)
	format, wait := listingFlag(cmd), waitFlag(cmd)
	selectorText := cmd.Flags().StringP("selector", "l", "", "only devices whose labels match a `selector`, such as site=oslo")
	where := cmd.Flags().StringArray("where", nil, "only devices that pass a `filter`, FIELD=PATTERN or FIELD!=PATTERN, in which * is any text; may be repeated")
	fields := cmd.Flags().StringSlice("fields", nil, "the `fields` to show: "+strings.Join(inventory.FieldNames(), ", ")+", package.NAME")
	kubernetes := cmd.Flags().Bool("kubernetes", true, "also ask the cluster, if there is a kubeconfig")
	completeFlag(cmd, "fields", inventory.FieldNames())

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		selector, err := labels.Parse(*selectorText)
		if err != nil {
			return fmt.Errorf("--selector takes labels, and --where the inventory's fields: %w", err)
		}
		filters := make([]inventory.Filter, len(*where))
		for i, text := range *where {
			if filters[i], err = inventory.ParseFilter(text); err != nil {
				return fmt.Errorf("--where: %w", err)
			}
		}
		columns, err := inventory.ChooseColumns(*fields, filters, *format == show.AsTable)
		if err != nil {
			return fmt.Errorf("--fields: %w", err)
		}
		all, err := s.readInventory(cmd, *wait, *kubernetes)
		if err != nil {
			return err
		}
		if err := inventory.CheckSelector(all, selector); err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		devices, unknown := inventory.Select(all, selector, filters)
		if len(unknown) > 0 {
			cmd.PrintErrf("Left out, since they have not reported the field that --where tests: %s.\n", firstFew(unknown))
		}
		s.fillInventoryAges(cmd, devices)
		if cmd.Context().Err() != nil {
			return errInterrupted
		}
		return columns.Listing(devices, time.Now()).Write(cmd.OutOrStdout(), *format)
	}
	return cmd
}

// readInventory merges what the broker and the cluster know. Finding no device is an error,
// since an empty table would read as "no device matches".
func (s *settings) readInventory(cmd *cobra.Command, wait time.Duration, kubernetes bool) ([]*inventory.Device, error) {
	var heard monitor.Snapshot
	m, brokerErr := monitor.Connect(cmd.Context(), monitor.Options{Broker: s.broker, Fleet: s.fleet})
	if brokerErr == nil {
		m.Settle(cmd.Context(), wait)
		heard = m.Snapshot()
		brokerErr = heard.LinkError
		m.Close()
	}
	var objects []v1alpha1.EdgeDevice
	clusterErr := inspect.ErrNoCluster
	if kubernetes {
		var cluster *inspect.Cluster
		if cluster, clusterErr = s.cluster(); clusterErr == nil {
			objects, clusterErr = cluster.Devices(cmd.Context(), s.fleet)
		}
	}
	brokerGiven, clusterGiven := s.broker != mqtt.Broker{}, !errors.Is(clusterErr, inspect.ErrNoCluster)
	switch {
	case cmd.Context().Err() != nil:
		return nil, errInterrupted
	case brokerErr != nil && clusterErr != nil && (brokerGiven || !clusterGiven):
		return nil, brokerErr
	case brokerErr != nil && clusterErr != nil:
		return nil, fmt.Errorf("no --broker is given, and the cluster did not answer: %w", clusterErr)
	case brokerErr != nil && brokerGiven:
		cmd.PrintErrf("This is from the cluster alone, which has fewer fields: %s\n", show.Line(brokerErr.Error()))
	case clusterErr != nil && clusterGiven:
		cmd.PrintErrf("This is from the broker alone, which may have forgotten offline devices: %s\n", show.Line(clusterErr.Error()))
	}
	devices := inventory.Merge(heard.Devices, objects)
	if len(devices) == 0 {
		return nil, fmt.Errorf("nothing is known of any device in the fleet %s: check --fleet, and that this login may read it", s.fleet)
	}
	return devices, nil
}

// fillInventoryAges asks history for the ages that neither the broker nor the cluster gave.
func (s *settings) fillInventoryAges(cmd *cobra.Command, devices []*inventory.Device) {
	undated := len(inventory.Undated(devices))
	if undated == 0 {
		return
	}
	if s.query.URL == "" {
		cmd.PrintErrf("The broker does not say how old its copy is, for %s. Give --query-url or a kubeconfig for that.\n", show.Plural(undated, "device"))
		return
	}
	store, err := s.openHistory(cmd)
	if err == nil {
		defer store.Close()
		err = inventory.DateFromHistory(cmd.Context(), store, s.fleet, devices, time.Now())
	}
	if err != nil {
		cmd.PrintErrf("Some ages are unknown: %s\n", show.Line(err.Error()))
	}
}

func firstFew(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
