package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/show"
)

func uptimeCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uptime [DEVICE...]",
		Short: "Show each device's availability, and why it was down",
		Long: `Show the availability of each device, or of each value of a label, with the worst first.

Availability is the time up, as a share of the time up or down. Time in which the bridge
could not judge is shown as unknown, and counts neither way.`,
		Example: `  outvane uptime --query-url http://localhost:9465
  outvane uptime --by site --month last -o csv
  outvane uptime pi-7 --since 7d --outages`,
		ValidArgsFunction: s.completeDevices,
	}
	s.queryFlags(cmd)
	period, format := declarePeriod(cmd, 30*24*time.Hour), listingFlag(cmd)
	by := cmd.Flags().String("by", "", "add up the devices by this `label`, such as site")
	selectorText := cmd.Flags().StringP("selector", "l", "", "only devices whose labels match a `selector`, such as site=oslo")
	outages := cmd.Flags().Bool("outages", false, "list each outage")
	maxCauses := cmd.Flags().Uint16("explain", 1000, "find the causes of this `number` of outages, the longest first")
	cmd.MarkFlagsMutuallyExclusive("by", "outages")

	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		r := availability.Request{Fleet: s.fleet, Devices: names, Now: time.Now()}
		for _, name := range names {
			err = cmp.Or(err, input.CheckName(name))
		}
		if err != nil {
			return err
		}
		if r.Period, err = period.resolve(r.Now); err != nil {
			return err
		}
		selector, err := labels.Parse(*selectorText)
		if err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		store, err := s.openHistory(cmd)
		if err != nil {
			return err
		}
		defer store.Close()
		devices, err := readUptime(cmd, store, r, selector, *by)
		if err != nil {
			return err
		}
		left, err := availability.Explain(cmd.Context(), store, r, devices, int(*maxCauses))
		if err != nil {
			return err
		} else if left > 0 {
			cmd.PrintErrf("The %d shortest outages were not looked into, and count as unexplained. Choose fewer devices, or raise --explain.\n", left)
		}

		if *format == show.AsTable {
			cmd.PrintErrln(describePeriod(r.Period))
		}
		if *outages {
			return outageListing(devices).Write(cmd.OutOrStdout(), *format)
		}
		return uptimeListing(devices, *by).Write(cmd.OutOrStdout(), *format)
	}
	return cmd
}

// readUptime returns the availability of the selected devices. Finding none is an error, since an empty table would read as "no outage".
func readUptime(cmd *cobra.Command, q availability.Querier, r availability.Request, selector labels.Selector, by string) ([]*availability.Device, error) {
	devices, err := availability.Read(cmd.Context(), q, r)
	if err != nil {
		return nil, err
	}
	for _, name := range r.Devices {
		if !slices.ContainsFunc(devices, func(d *availability.Device) bool { return d.Name == name }) {
			return nil, fmt.Errorf("history has no availability of %s in the fleet %s from %s: check the name, --fleet and the period", name, r.Fleet, describePeriod(r.Period))
		}
	}
	if len(devices) == 0 {
		return nil, fmt.Errorf("history has no availability of the fleet %s from %s: check --fleet and the period", r.Fleet, describePeriod(r.Period))
	}
	if selector.Empty() && by == "" {
		return devices, nil
	}
	if err := availability.Describe(cmd.Context(), q, r, devices); err != nil {
		return nil, err
	}
	requirements, _ := selector.Requirements()
	devices = slices.DeleteFunc(devices, func(d *availability.Device) bool {
		set := labels.Set{}
		for _, requirement := range requirements {
			if value, found := d.Label(requirement.Key()); found {
				set[requirement.Key()] = value
			}
		}
		return !selector.Matches(set)
	})
	switch {
	case len(devices) == 0:
		return nil, errors.New("--selector: no device had such labels in the period")
	case by != "" && !slices.ContainsFunc(devices, func(d *availability.Device) bool { _, found := d.Label(by); return found }):
		return nil, fmt.Errorf("--by: no device had the label %q in the period", by)
	}
	return devices, nil
}
