package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/doctor"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/show"
)

func doctorCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [DEVICE]",
		Short: "Find the first step that fails between a device and the cluster",
		Long: `Walk the path from a device to the cluster, and name the first step that fails, and its fix.

Beside init's folder it needs no flags, and logs in as the operator. With a DEVICE,
it waits for that one's ack. With the bundle of a device or the bridge it never
logs in, which would evict them: on a device it asks the running agent instead.`,
		Example: `  outvane doctor
  outvane doctor pi-7 --as system:serviceaccount:outvane:outvane-bridge
  sudo outvane doctor --bundle /etc/outvane/bundle.yaml`,
		Args: argCount(0, 1),
	}
	f := folderFlag(cmd, s)
	cmd.ValidArgsFunction = f.completeNames
	var o doctor.Options
	cmd.Flags().StringVar(&o.Socket, "socket", "", "on a device, the `path` of the agent's socket, if it is not in a usual place")
	cmd.Flags().StringVar(&o.BridgeUser, "as", "", "the bridge's Kubernetes `user`, whose rights to check; without it, the kubeconfig's")
	kubernetes := cmd.Flags().Bool("kubernetes", true, "also check the cluster, if there is a kubeconfig")
	wait := waitFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.Broker, o.Fleet, o.Wait, o.KubeconfigNamed = s.broker, s.fleet, *wait, s.kubeconfig != ""
		if *kubernetes {
			o.Cluster = s.cluster
		}
		if len(args) > 0 {
			o.Device = args[0]
			if err := input.CheckName(o.Device); err != nil {
				return err
			}
		}
		if s.broker == (mqtt.Broker{Plaintext: s.broker.Plaintext}) || cmd.Flags().Changed("dir") {
			a, err := f.syncIfUnknown(cmd, args...)
			if errors.Is(err, pki.ErrNoFolder) {
				return fmt.Errorf("%w; on a device give --bundle, and for a broker of your own --broker", err)
			} else if err != nil {
				return err
			}
			if o.Authority, o.Fleet = a, a.Fleet; o.Broker.Bundle == "" {
				o.Broker.Bundle = a.PathOf(a.NameOf(bundle.Operator))
			}
		}
		var broken string
		for finding := range doctor.Run(cmd.Context(), o) {
			if cmd.Context().Err() != nil {
				return errInterrupted
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%-6s  %-10s  %s\n", finding.Result, finding.Step, show.Line(finding.Text))
			if finding.Result == doctor.Broken {
				broken = finding.Step
			}
		}
		if broken != "" {
			return fmt.Errorf("the first step that fails is %q", broken)
		}
		return nil
	}
	return cmd
}
