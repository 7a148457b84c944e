package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/cmd/outvane/internal/retire"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/show"
)

func retireCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retire NAME...",
		Short: "Revoke a device, cut it off, and remove its traces",
		Long: `Revoke every certificate of a name, whoever signed it, and wait until the broker
refuses them. Then end the name's connection, clear its retained topics, let
unfinished Jobs go on without it, and delete its EdgeDevice. Last, prove that the
broker enforces its ACL.

The broker learns of it from its folder: give --reload the command that delivers
that and sends SIGHUP, or do so yourself while retire waits. It is safe to run again.

With an authority of your own, revoke there first, and then give --revoke=false.`,
		Example: `  outvane retire pi-7 --reload 'kill -HUP $(cat mosquitto.pid)'
  outvane retire viewer_alice
  outvane retire pi-7 --revoke=false --broker mqtts://broker.example.com --username operator_default --password-file secret`,
		Args: argCount(1, math.MaxInt),
	}
	f := folderFlag(cmd, s)
	cmd.ValidArgsFunction = f.completeNames
	revoke := cmd.Flags().Bool("revoke", true, "revoke in the folder; without, only remove the traces")
	reload := reloadFlag(cmd)
	wait := cmd.Flags().Duration("wait", 3*time.Minute, "the longest to wait for the broker to reload")
	kubernetes := cmd.Flags().Bool("kubernetes", true, "also delete the EdgeDevice, if there is a kubeconfig")

	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		ctx, w := cmd.Context(), cmd.OutOrStdout()
		retirement := retire.Retirement{Fleet: s.fleet, Broker: s.broker, Wait: *wait, Print: func(line string) { fmt.Fprintln(w, show.Text(line)) }}
		retirement.Names = slices.Compact(slices.Sorted(slices.Values(names)))
		if *revoke {
			if retirement.Authority, err = f.revoke(cmd, retirement.Names); err != nil {
				return err
			}
			retirement.Fleet = retirement.Authority.Fleet
			printRecovered(w, retirement.Authority.Recovered)
			retirement.Print("Revoked " + show.Join(", ", retirement.Names...) + " in " + retirement.Authority.BrokerDir() + ".")
		} else {
			for _, name := range names {
				if err := input.CheckName(name); err != nil {
					return err
				}
			}
		}
		if err := reload(); err != nil {
			return err
		}
		if err := retirement.OnBroker(ctx); err != nil {
			return err
		}
		if *kubernetes {
			err = s.retireInCluster(ctx, retirement)
		}
		return errors.Join(err, retirement.CheckACL(ctx))
	}
	return cmd
}

func (s *settings) retireInCluster(ctx context.Context, retirement retire.Retirement) error {
	cluster, err := s.cluster()
	if errors.Is(err, inspect.ErrNoCluster) {
		retirement.Print("No cluster is configured, so no EdgeDevice is deleted: run this again with --kubeconfig if there is one.")
		return nil
	} else if err != nil {
		return err
	}
	return retirement.InCluster(ctx, cluster.Dynamic)
}

func (f *folder) revoke(cmd *cobra.Command, names []string) (*pki.Authority, error) {
	before, err := f.syncIfUnknown(cmd, names...)
	if errors.Is(err, pki.ErrNoFolder) {
		return nil, fmt.Errorf("%w; with an authority of your own, add --revoke=false", err)
	} else if err != nil {
		return nil, err
	}
	if err := f.checkRenamed(cmd.Context(), before, names); err != nil {
		return nil, err
	}
	a, err := f.change(func(a *pki.Authority) error { return a.Revoke(names) })
	if err != nil {
		return nil, err
	}
	w := cmd.OutOrStdout()
	for _, name := range names {
		switch id, known := before.Identity(name); {
		case !known:
			fmt.Fprintf(w, "No device %s is known to have joined: check the name. It is revoked all the same.\n", name)
		case id.Role == bundle.Bridge && a.CheckSigner() == nil:
			fmt.Fprintf(w, "Its bundle also holds the key that signs devices, which stays trusted until you retire signer_%s.\n", a.Fleet)
		}
	}
	// The broker keeps a retired device out whether or not the bridge hears of it.
	_ = f.issuer(a, optionalBridgeWait).SendKnown(cmd.Context())
	return a, nil
}

// checkRenamed refuses to retire a name that a device still needs in order to fetch its new name from outvane replace.
// The check is skipped if the bridge does not answer.
func (f *folder) checkRenamed(ctx context.Context, a *pki.Authority, names []string) error {
	ask := sync.OnceValues(func() (issuerapi.Status, error) { return f.issuer(a, optionalBridgeWait).Status(ctx) })
	for _, name := range names {
		if next := a.NextName(name); next != "" && !slices.Contains(names, next) {
			if status, err := ask(); err == nil && !a.IsInUse(next, status) {
				return fmt.Errorf("%s has yet to take the name %s, and would be shut out: run this once it is online, or retire both names", name, next)
			}
		}
	}
	return nil
}
