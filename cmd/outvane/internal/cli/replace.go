package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/retire"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/show"
)

func replaceCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace NAME [--with DEVICE]",
		Short: "Give a device's name to new hardware, and revoke the old key",
		Long: `Revoke the key that has NAME, wait until the broker refuses it, and give the name to
new hardware. The EdgeDevice, labels, assignments and history carry on.

--with names a device that waits in outvane approve, or one that has joined under a
name of its own. Without it, the new hardware gets a bundle, as from outvane enroll.

The broker learns of the revocation from its folder: give --reload the command that
delivers that and sends SIGHUP, or do so yourself while replace waits.`,
		Example: `  outvane replace pi-7 --with raspberrypi-3fa9c2d17b04e655 --reload 'kill -HUP $(cat mosquitto.pid)'
  outvane replace pi-7`,
		Args: argCount(1, 1),
	}
	f, reload := folderFlag(cmd, s), reloadFlag(cmd)
	cmd.ValidArgsFunction = f.completeNames
	with := cmd.Flags().String("with", "", "the name or serial number of the `device` that takes over")
	wait := cmd.Flags().Duration("wait", 3*time.Minute, "the longest to wait for the broker to reload")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		ctx, w := cmd.Context(), cmd.OutOrStdout()
		cutOff := func(a *pki.Authority) error {
			printRecovered(w, a.Recovered)
			r := retire.Retirement{Fleet: a.Fleet, Names: names, Authority: a, Broker: s.broker, Wait: *wait, Print: func(line string) { fmt.Fprintln(w, show.Text(line)) }}
			r.Print("Revoked the old key of " + names[0] + " in " + a.BrokerDir() + ".")
			// Tell the bridge, so that a folder restored from a backup can learn of the revocation.
			// A failure is ignored, since the broker enforces the revocation without the bridge.
			_ = f.issuer(a, optionalBridgeWait).SendKnown(ctx)
			if err := reload(); err != nil {
				return err
			}
			if err := r.CutOff(ctx); err != nil {
				return err
			}
			return r.CheckACL(ctx)
		}
		if *with == "" {
			return f.replaceWithBundle(cmd, names[0], cutOff)
		}
		return f.replaceWithDevice(cmd, names[0], *with, cutOff)
	}
	return cmd
}

func (f *folder) replaceWithBundle(cmd *cobra.Command, name string, cutOff func(*pki.Authority) error) error {
	if _, err := f.syncIfUnknown(cmd, name); err != nil {
		return err
	}
	var issued pki.Issued
	a, err := f.change(func(a *pki.Authority) (err error) {
		issued, err = a.ReplaceWithBundle(name)
		return err
	})
	if err == nil {
		err = cutOff(a)
	}
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Give %s to the new hardware.\n", show.Text(issued.Paths[0]))
	}
	return err
}

func (f *folder) replaceWithDevice(cmd *cobra.Command, name, with string, cutOff func(*pki.Authority) error) error {
	a, status, err := f.sync(cmd.Context(), bridgeWait)
	if err != nil {
		return err
	}
	joined, _ := a.Identity(with)
	box := issuerapi.JoiningDevice{Key: joined.JoinedKey}
	if with == name {
		return errors.New("--with: name the new device, not the old one")
	} else if box.Key == "" {
		boxes, err := chooseWaiting(status.Waiting, []string{with})
		if err != nil {
			return fmt.Errorf("--with: %w", err)
		}
		box = boxes[0]
	}
	var grant issuerapi.Grant
	a, err = f.change(func(a *pki.Authority) (err error) {
		grant, err = a.ReplaceWithJoiningDevice(name, box)
		return err
	})
	if err == nil {
		err = cutOff(a)
	}
	if err != nil {
		return err
	}
	// Grant the name only after the old device is cut off, so that two devices are never connected under it.
	client, next := f.issuer(a, bridgeWait), "It connects when it next asks."
	if grants := []issuerapi.Grant{grant}; joined.JoinedKey == "" {
		err = client.Approve(cmd.Context(), grants)
	} else {
		err, next = client.Change(cmd.Context(), grants), "Once outvane top shows that it has changed its name, run outvane retire "+with+"."
	}
	if err != nil {
		return fmt.Errorf("%w; then run this again", err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s takes the name %s. %s\n", show.Text(with), name, next)
	return nil
}
