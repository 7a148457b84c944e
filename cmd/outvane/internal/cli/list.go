package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/show"
)

func listCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List what is enrolled, and when the certificates in use end",
		Long: `List what is enrolled or has joined. For how the devices are, see outvane top.

VALID UNTIL is the end of the certificate in use where SOURCE is "reported": a device
has told the bridge, or the bridge has seen it. Where it is "folder", it is the end of
the newest one signed here, which may never have been installed.`,
		Example: `  outvane list
  outvane list -o csv`,
		Args: argCount(0, 0),
	}
	f, format := folderFlag(cmd, s), listingFlag(cmd)
	wait := cmd.Flags().Duration("wait", optionalBridgeWait, "the longest to wait for the bridge")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		a, status, err := f.trySync(cmd, *wait, "This is from the folder alone")
		if err != nil {
			return err
		}
		list, reported := show.NewListing("name", "role", "validUntil", "source", "labels"), status.Expiries()
		for _, name := range a.Names() {
			id, _ := a.Identity(name)
			end, source := id.Expires, ""
			if inUse, ok := reported[name]; ok {
				end, source = inUse, "reported"
			} else if !end.IsZero() {
				source = "folder"
			}
			list.Add(show.String(name), show.String(string(id.Role)), expiryCell(end), show.String(source), show.Labels(id.Labels))
		}
		return list.Write(cmd.OutOrStdout(), *format)
	}
	return cmd
}

func expiryCell(end time.Time) show.Cell {
	if end.IsZero() {
		return show.Cell{}
	}
	return show.Time(end).Shown(expiryText(end))
}
