package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/show"
)

func describeCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe DEVICE",
		Short: "Show how one device is, and why",
		Long: `Show how one device is and why, what it holds, and what it is.

From the broker, describe waits for the device's next heartbeat. From Kubernetes
it adds since when, the objects assigned and the recent Events. Either will do alone.`,
		Example: `  outvane describe pi-7
  outvane describe pi-7 --kubernetes=false`,
		Args:              argCount(1, 1),
		ValidArgsFunction: s.completeDevices,
	}
	kubernetes := cmd.Flags().Bool("kubernetes", true, "also ask the cluster, if there is a kubeconfig")
	wait := waitFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, name := cmd.Context(), args[0]
		if err := input.CheckName(name); err != nil {
			return err
		}
		var sheet show.Sheet
		sheet.Add("Device", "%s, in the fleet %s", name, s.fleet)
		device, onBroker, brokerErr := s.describeFromBroker(ctx, name, *wait)
		switch {
		case brokerErr != nil:
			sheet.Add("State", "not shown: %v", brokerErr)
		case onBroker:
			device.DescribeStatus(&sheet, time.Now())
		default:
			sheet.Add("State", "the broker has retained nothing of it")
		}
		inCluster, clusterErr := false, inspect.ErrNoCluster
		if *kubernetes {
			inCluster, clusterErr = s.describeFromCluster(ctx, &sheet, name)
		}
		device.DescribeRest(&sheet, time.Now())
		device.DescribePrograms(&sheet, nil)

		switch {
		case ctx.Err() != nil:
			return errInterrupted
		case onBroker || inCluster:
			return printLines(cmd.OutOrStdout(), sheetLines(cmd.OutOrStdout(), &sheet))
		case brokerErr != nil && (s.broker != mqtt.Broker{} || errors.Is(clusterErr, inspect.ErrNoCluster)):
			return brokerErr
		case clusterErr != nil && brokerErr != nil:
			return fmt.Errorf("no --broker is given, and the cluster did not answer: %w", clusterErr)
		}
		return fmt.Errorf("nothing is known of %s in the fleet %s: check the name and --fleet, or see outvane top", name, s.fleet)
	}
	return cmd
}

func (s *settings) describeFromBroker(ctx context.Context, name string, wait time.Duration) (device monitor.Detail, known bool, err error) {
	m, err := monitor.Connect(ctx, monitor.Options{Broker: s.broker, Fleet: s.fleet, Device: name})
	if err != nil {
		return device, false, err
	}
	defer m.Close()
	m.Settle(ctx, wait)
	device, known = m.Detail(name)
	return device, known, nil
}

func (s *settings) describeFromCluster(ctx context.Context, sheet *show.Sheet, name string) (known bool, err error) {
	// The kubeconfig may be for a cluster that is out of reach, and the broker's part is worth having alone.
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cluster, err := s.cluster()
	if err == nil {
		known, err = cluster.DescribeDevice(ctx, sheet, s.fleet, name)
	}
	if err != nil && !errors.Is(err, inspect.ErrNoCluster) {
		sheet.Add("Kubernetes", "not shown: %v", err)
	}
	return known, err
}
