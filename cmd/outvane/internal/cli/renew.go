package cli

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/show"
)

func renewCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "renew NAME...",
		Short: "Sign new certificates for the same keys",
		Long: `Write each bundle again, with a new certificate for the same key. A bundle that
is no longer in the folder gets a new key. Put it in place of the old one, which
stays valid until its own end: no program needs a restart for the certificate.

A NAME is any that outvane list shows. A device keeps its labels. --labels adds
to them or changes them, within a minute of the bundle's arrival.`,
		Example: `  outvane renew pi-7
  outvane renew --within 90
  outvane renew bridge_default broker_default`,
		Args: takes(0, math.MaxInt),
	}
	f, o := folderFlag(cmd, s), declareSigningFlags(cmd)
	cmd.ValidArgsFunction = f.completeNames
	within := cmd.Flags().Uint16("within", 0, "renew all that ends within this `number` of days")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		byDate := cmd.Flags().Changed("within")
		if !byDate && len(names) == 0 && o.from == "" {
			return errors.New("name what to renew, as in outvane renew pi-7, or give --within DAYS or --from FILE")
		}
		a, err := f.open()
		if err != nil {
			return err
		}
		defer a.Close()
		for _, name := range a.Names() {
			if id, _ := a.Identity(name); byDate && id.Expires.Before(time.Now().AddDate(0, 0, int(*within))) {
				names = append(names, name)
			}
		}
		requests, err := o.requests(names)
		if err != nil {
			return err
		} else if len(requests) == 0 {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Nothing ends within %s.\n", show.Plural(int(*within), "day"))
			return err
		}
		issued, err := a.Renew(requests, o.days)
		printIssued(cmd.OutOrStdout(), a, issued)
		return err
	}
	return cmd
}
