package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/show"
)

func approveCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve [DEVICE...]",
		Short: "List the devices that wait to join, or approve or deny them",
		Long: `With no DEVICE, list who waits. A DEVICE is a name or a serial number from that list.
The serial number, board and addresses come from the device, unverified. The digits at the
end of its name come from its key, and its agent's log shows them too.

A device that is denied stays in the list, and can be approved after all.`,
		Example: `  outvane approve
  outvane approve raspberrypi-3fa9c2d17b04e655 --name pi-7 --labels site=lyon
  outvane approve --all
  outvane approve --deny 10000000a3b2c1d0`,
		Args:              argCount(0, math.MaxInt),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f, format := folderFlag(cmd, s), listingFlag(cmd)
	all := cmd.Flags().Bool("all", false, "take every device that waits")
	deny := cmd.Flags().Bool("deny", false, "refuse them instead")
	name := cmd.Flags().String("name", "", "the `name` for one device, in place of the one in the list")
	pairs := cmd.Flags().StringSliceP("labels", "l", nil, "`pairs` such as site=lyon, which override the join file's")
	wait := cmd.Flags().Duration("wait", bridgeWait, "the longest to wait for the bridge")
	cmd.MarkFlagsMutuallyExclusive("deny", "name")
	cmd.MarkFlagsMutuallyExclusive("deny", "labels")
	cmd.MarkFlagsMutuallyExclusive("all", "name")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		labels, err := pki.ParseLabels(*pairs)
		switch listing := len(args) == 0 && !*all; {
		case err != nil:
			return fmt.Errorf("--labels: %w", err)
		case listing && (*deny || *name != "" || len(labels) > 0), *all && len(args) > 0:
			return errors.New("name the devices, or else give --all: outvane approve lists them")
		case *name != "" && len(args) > 1:
			return errors.New("--name: is for one device")
		}
		ctx, w := cmd.Context(), cmd.OutOrStdout()
		a, status, err := f.sync(ctx, *wait)
		if err != nil {
			return err
		} else if len(args) == 0 && !*all {
			return listWaiting(w, status.Waiting, *format)
		}
		boxes, err := chooseWaiting(status.Waiting, args)
		if err != nil {
			return err
		}
		if *deny {
			var keys []string
			for _, box := range boxes {
				keys = append(keys, box.Key)
			}
			if err = f.issuer(a, *wait).Deny(ctx, keys); err == nil {
				fmt.Fprintf(w, "Denied %s.\n", show.Plural(len(keys), "device"))
			}
			return err
		}
		for i := range boxes {
			given := maps.Clone(labels)
			for key, value := range boxes[i].Labels {
				if _, set := given[key]; !set {
					given[key] = value
				}
			}
			boxes[i].Labels = given
		}
		if *name != "" {
			boxes[0].Name = *name
		}
		return f.approve(cmd, boxes, *wait)
	}
	return cmd
}

func (f *folder) approve(cmd *cobra.Command, boxes []issuerapi.JoiningDevice, wait time.Duration) error {
	var grants []issuerapi.Grant
	var brokerChanged bool
	a, err := f.change(func(a *pki.Authority) (err error) {
		grants, brokerChanged, err = a.Approve(boxes)
		return err
	})
	if err != nil {
		return err
	}
	w := cmd.OutOrStdout()
	printRecovered(w, a.Recovered)
	if brokerChanged {
		defer printBrokerChanged(w, a)
	}
	if err := f.issuer(a, wait).Approve(cmd.Context(), grants); err != nil {
		return fmt.Errorf("%w; then run this again", err)
	}
	for _, g := range grants {
		fmt.Fprintf(w, "Approved %s. It connects when it next asks.\n", g.Name)
	}
	return nil
}

func listWaiting(w io.Writer, boxes []issuerapi.JoiningDevice, format string) error {
	list := show.NewListing("name", "state", "serialNumber", "board", "addresses", "token", "since")
	for _, box := range boxes {
		state := "Waiting"
		if box.Denied {
			state = "Denied"
		}
		list.Add(show.String(box.Name), show.String(state), show.String(box.SerialNumber), show.String(box.Board), show.Strings(box.Addresses),
			show.String(box.Token), show.Time(box.Since).Shown(show.Age(time.Since(box.Since))+" ago"))
	}
	return list.Write(w, format)
}

// chooseWaiting returns the waiting devices that are named, or with no names all that are not denied.
func chooseWaiting(all []issuerapi.JoiningDevice, names []string) (chosen []issuerapi.JoiningDevice, err error) {
	where := func(test func(issuerapi.JoiningDevice) bool) []issuerapi.JoiningDevice {
		return slices.DeleteFunc(slices.Clone(all), func(box issuerapi.JoiningDevice) bool { return !test(box) })
	}
	if len(names) == 0 {
		if chosen = where(func(box issuerapi.JoiningDevice) bool { return !box.Denied }); len(chosen) == 0 {
			return nil, errors.New("no device waits")
		}
	}
	for _, name := range names {
		// A name comes first, since any device can claim another's name as its serial number.
		found := where(func(box issuerapi.JoiningDevice) bool { return box.Name == name })
		if len(found) == 0 {
			found = where(func(box issuerapi.JoiningDevice) bool { return name != "" && box.SerialNumber == name })
		}
		switch {
		case len(found) == 0:
			return nil, fmt.Errorf("no device with the name or serial number %.80q waits: see outvane approve", name)
		case len(found) > 1:
			return nil, fmt.Errorf("%s and %s both claim the serial number %.80q: give the name of one", found[0].Name, found[1].Name, name)
		case !slices.ContainsFunc(chosen, func(box issuerapi.JoiningDevice) bool { return box.Key == found[0].Key }):
			chosen = append(chosen, found[0])
		}
	}
	return chosen, nil
}
