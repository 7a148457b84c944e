package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/show"
)

func renewCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "renew NAME...",
		Short: "Sign new certificates for the same keys",
		Long: `Devices renew their own certificates. This is for the broker, the bridge, the signer,
the operator and viewers, and to change a device's labels or its certificates' life.

Write each bundle again, with a new certificate for the same key. A bundle that
is no longer in the folder gets a new key. Put it in place of the old one: no
program needs a restart for the certificate. The old one is not revoked, and a
device that has it goes on renewing it. To shut a key out, use outvane replace.

A NAME is any that outvane list shows. A device keeps its labels. --labels adds
to them or changes them, within a minute of the bundle's arrival. A device that has
joined has no bundle: the bridge passes the change on.`,
		Example: `  outvane renew pi-7
  outvane renew --within 90
  outvane renew broker_default bridge_default signer_default`,
		Args: argCount(0, math.MaxInt),
	}
	f, o := folderFlag(cmd, s), declareSigningFlags(cmd)
	cmd.ValidArgsFunction = f.completeNames
	within := cmd.Flags().Uint16("within", 0, "renew all that ends within this `number` of days")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		byDate := cmd.Flags().Changed("within")
		if !byDate && len(names) == 0 && o.from == "" {
			return errors.New("name what to renew, as in outvane renew pi-7, or give --within DAYS or --from FILE")
		}
		requests, err := o.requests(names)
		if err != nil {
			return err
		}
		for _, r := range requests[len(names):] {
			names = append(names, r.Name)
		}
		a, err := f.syncIfUnknown(cmd, names...)
		if err != nil {
			return err
		}
		labels, _ := pki.ParseLabels(o.labels) // requests has checked them
		if byDate {
			ending, err := f.expiringBefore(cmd, a, time.Now().AddDate(0, 0, int(*within)))
			if err != nil {
				return err
			}
			for _, name := range ending {
				if !slices.Contains(names, name) {
					requests = append(requests, pki.Request{Name: name, Labels: labels})
				}
			}
		}
		if len(requests) == 0 {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Nothing ends within %s.\n", show.Plural(int(*within), "day"))
			return err
		}
		return f.renew(cmd, requests, o.lifetime())
	}
	return cmd
}

// expiringBefore returns the names whose newest certificate in the folder expires before limit.
// It leaves out devices that have renewed by themselves past limit.
func (f *folder) expiringBefore(cmd *cobra.Command, a *pki.Authority, limit time.Time) (names []string, err error) {
	var devices []string
	for _, name := range a.Names() {
		switch id, _ := a.Identity(name); {
		case id.Expires.IsZero() || !id.Expires.Before(limit):
		case id.Role == bundle.Device:
			devices = append(devices, name)
		default:
			names = append(names, name)
		}
	}
	if len(devices) == 0 {
		return names, nil
	}
	_, status, err := f.trySync(cmd, optionalBridgeWait, "Devices that have renewed by themselves are not left out")
	inUse := status.Expiries()
	return append(names, slices.DeleteFunc(devices, func(name string) bool { return !inUse[name].Before(limit) })...), err
}

// renew writes new bundles. Devices that have joined have no bundle, so their changes go to the bridge.
func (f *folder) renew(cmd *cobra.Command, requests []pki.Request, validFor time.Duration) error {
	var grants []issuerapi.Grant
	w := cmd.OutOrStdout()
	a, err := f.change(func(a *pki.Authority) error {
		var joined, enrolled []pki.Request
		for _, r := range requests {
			if id, _ := a.Identity(r.Name); id.JoinedKey != "" {
				joined = append(joined, r)
			} else {
				enrolled = append(enrolled, r)
			}
		}
		issued, err := a.Renew(enrolled, validFor)
		if printIssued(w, a, issued); err == nil {
			grants, err = a.RenewJoined(joined, validFor)
		}
		return err
	})
	if err != nil || len(grants) == 0 {
		return err
	}
	if err := f.issuer(a, bridgeWait).Change(cmd.Context(), grants); err != nil {
		return fmt.Errorf("%w; then run this again", err)
	}
	for _, g := range grants {
		fmt.Fprintf(w, "%s: the bridge offers it a new certificate whenever it is online\n", g.Name)
	}
	return nil
}
