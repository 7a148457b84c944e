package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/show"
)

func tokenCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make, list and revoke join files",
		Long:  "A token is one join file, with which many devices each ask for an identity of their own.",
		Example: `  outvane token create --out join.yaml
  outvane token list`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(tokenCreateCommand(s), tokenListCommand(s), tokenRevokeCommand(s))
	return cmd
}

// maxUses is the size of fleet that the broker's limits and the issuer's state are made for.
const maxUses = 10_000

func tokenCreateCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create --out FILE",
		Short: "Make one join file for a whole image",
		Long: `Make a join file: outvane-agent --bundle FILE takes it. Each device makes its own key,
and waits for outvane approve. Neither the broker nor the bridge needs any change.

With --auto-approve, whoever has the file can add devices until its uses are spent.`,
		Example: `  outvane token create --out join.yaml --labels site=lyon
  outvane token create --out join.yaml --uses 200 --auto-approve --valid-for 1y`,
		Args: argCount(0, 0),
	}
	f := folderFlag(cmd, s)
	var terms enrolment.Token
	validFor, deviceValidFor := lifetime(90*oneDay), lifetime(enrolment.DefaultLifetime)
	out := cmd.Flags().String("out", "", "the `file` to write, which must be new")
	pairs := cmd.Flags().StringSliceP("labels", "l", nil, "`pairs` such as site=lyon, for every device that joins with it")
	cmd.Flags().IntVar(&terms.Uses, "uses", 1000, "the `number` of devices that it admits")
	cmd.Flags().BoolVar(&terms.AutoApprove, "auto-approve", false, "admit each device at once")
	cmd.Flags().Var(&validFor, "valid-for", "the `duration` after which the file expires; its devices stay")
	cmd.Flags().Var(&deviceValidFor, "device-valid-for", "the `duration` of its devices' certificates, which renew themselves")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		terms.DeviceSeconds = int64(time.Duration(deviceValidFor) / time.Second)
		switch terms.Labels, err = pki.ParseLabels(*pairs); {
		case err != nil:
			return fmt.Errorf("--labels: %w", err)
		case *out == "":
			return errors.New("--out: name the file to write, as in --out join.yaml")
		case terms.Uses < 1 || terms.Uses > maxUses:
			return fmt.Errorf("--uses: use a whole number from 1 to %d, not %d", maxUses, terms.Uses)
		}
		file, err := os.OpenFile(*out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("--out: %s is in the way, and may hold a key: name another file", *out)
		} else if err != nil {
			return fmt.Errorf("--out: %w", err)
		}
		var t pki.Token
		a, err := f.change(func(a *pki.Authority) (err error) {
			t, err = a.CreateToken(terms, time.Duration(validFor), file)
			return err
		})
		if err = errors.Join(err, file.Close()); err != nil {
			return errors.Join(err, os.Remove(*out))
		}
		w := cmd.OutOrStdout()
		printRecovered(w, a.Recovered)
		fmt.Fprintf(w, "%s: the token %s, for %s, valid until %s. Keep it secret.\n", show.Text(*out), t.ID, show.Plural(t.Uses, "device"), expiryText(t.Expires))
		fmt.Fprintf(w, "On each device:  outvane-agent --bundle %s, which connects to %s\n", shellQuote(*out), a.DeviceURL())
		if !t.AutoApprove {
			fmt.Fprintln(w, "Then, here:      outvane approve")
		}
		return nil
	}
	return cmd
}

func tokenListCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the join files, and their uses", Example: "  outvane token list", Args: argCount(0, 0),
		Long: "List every join file that was made, with the uses that the bridge has counted.",
	}
	f, format := folderFlag(cmd, s), listingFlag(cmd)
	wait := cmd.Flags().Duration("wait", optionalBridgeWait, "the longest to wait for the bridge")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		a, _, err := f.trySync(cmd, *wait, "The uses are as last seen")
		if err != nil {
			return err
		}
		list := show.NewListing("id", "state", "used", "uses", "autoApprove", "validUntil", "labels")
		for _, t := range a.Tokens() {
			state := "Valid"
			switch {
			case t.Revoked:
				state = "Revoked"
			case time.Now().After(t.Expires):
				state = "Expired"
			case t.Used >= t.Uses:
				state = "Spent"
			}
			list.Add(show.String(t.ID), show.String(state), show.Int(t.Used), show.Int(t.Uses), show.Bool(t.AutoApprove), expiryCell(t.Expires), show.Labels(t.Labels))
		}
		return list.Write(cmd.OutOrStdout(), *format)
	}
	return cmd
}

func tokenRevokeCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke ID...",
		Short: "Let no more devices join with a file",
		Long: `Revoke join files. The bridge refuses them at once, and the broker from its next reload.
The devices that have joined with them stay. It is safe to run again.`,
		Example: "  outvane token revoke 5f0c2e9a41b7",
		Args:    argCount(1, math.MaxInt),
	}
	f, reload := folderFlag(cmd, s), reloadFlag(cmd)
	wait := cmd.Flags().Duration("wait", bridgeWait, "the longest to wait for the bridge")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		a, err := f.change(func(a *pki.Authority) error { return a.RevokeTokens(ids) })
		if err != nil {
			return err
		}
		w := cmd.OutOrStdout()
		printRecovered(w, a.Recovered)
		if !cmd.Flags().Changed("reload") {
			printBrokerChanged(w, a)
		}
		reloadErr := reload()
		if _, _, err := f.sync(cmd.Context(), *wait); err != nil {
			return errors.Join(reloadErr, fmt.Errorf("revoked in the folder, but devices can join until the broker reloads, since %w", err))
		}
		fmt.Fprintf(w, "Revoked %s. The bridge admits no more devices with that.\n", show.Join(", ", ids...))
		return reloadErr
	}
	return cmd
}
