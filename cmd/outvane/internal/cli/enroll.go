package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/show"
)

func enrollCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "enroll NAME...",
		Aliases: []string{"enrol"},
		Short:   "Make a bundle for each new device or viewer",
		Long: `Make one bundle for each new device: outvane-agent --bundle FILE is all that it needs.
The broker needs no change for a new device. If one name is refused, no bundle is
made. Devices in a --from file that are enrolled already are left as they are.

Labels are signed into a device's certificate, so it cannot change them.

A viewer may read what devices publish. It reads no assignment, and publishes
nothing. Each program that is connected at one time needs its own.`,
		Example: `  outvane enroll pi-7 pi-8 --labels site=lyon
  outvane enroll --from devices.csv
  outvane enroll pi-9 --csr pi-9.csr
  outvane enroll --viewer alice`,
		Args:              argCount(0, math.MaxInt),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f, o := folderFlag(cmd, s), declareSigningFlags(cmd)
	viewer := cmd.Flags().Bool("viewer", false, "make read-only identities, not devices")
	csrFile := cmd.Flags().String("csr", "", "a certificate request `file` to sign, so that the key never leaves the device")
	keyPath := cmd.Flags().String("key-path", "/etc/outvane/device.key", "with --csr, the `path` of the key on the device; a relative one starts at the bundle")
	cmd.MarkFlagsMutuallyExclusive("csr", "from")
	cmd.MarkFlagsMutuallyExclusive("viewer", "labels")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		csr, err := readCSR(*csrFile)
		if err != nil {
			return fmt.Errorf("--csr: %w", err)
		}
		if csr != nil && csr.Name != "" && len(names) == 0 {
			names = []string{csr.Name}
		}
		requests, err := o.requests(names)
		switch {
		case err != nil:
			return err
		case len(requests) == 0:
			return errors.New("name a device, as in outvane enroll pi-7, or give --from FILE")
		case csr == nil && cmd.Flags().Changed("key-path"):
			return errors.New("--key-path: is for a key that stays on the device: add --csr")
		case csr != nil && (len(requests) > 1 || *keyPath == ""):
			return errors.New("--csr: a request is for one device, and one --key-path")
		case csr != nil:
			requests[0].CSR, requests[0].KeyFile = csr, *keyPath
		}
		a, err := f.open()
		if err != nil {
			return err
		}
		defer a.Close()

		role, asked := bundle.Viewer, len(requests)
		if !*viewer {
			role = bundle.Device
			listed := slices.DeleteFunc(requests[len(names):], func(r pki.Request) bool {
				id, known := a.Identity(r.Name)
				return known && !id.Retired
			})
			requests = requests[:len(names)+len(listed)]
		}
		issued, err := a.Enroll(role, requests, o.lifetime())
		printIssued(cmd.OutOrStdout(), a, issued)
		if kept := asked - len(requests); kept > 0 && err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Left alone, as enrolled already: %s. outvane renew --from changes their labels.\n", show.Plural(kept, "device"))
		}
		return err
	}
	return cmd
}

func readCSR(path string) (*pki.CSR, error) {
	if path == "" {
		return nil, nil
	}
	text, err := config.ReadText(path)
	if err != nil {
		return nil, err
	}
	csr, err := pki.ParseCSR(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return csr, nil
}
