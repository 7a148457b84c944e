package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/show"
)

func listCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List what is enrolled, and until when",
		Long:    "List what is enrolled, from the folder. For how the devices are, see outvane top.",
		Example: "  outvane list",
		Args:    takes(0, 0),
	}
	f := folderFlag(cmd, s)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		a, err := f.open()
		if err != nil {
			return err
		}
		a.Close() // a pager may keep this command waiting
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tROLE\tVALID UNTIL\tLABELS")
		for _, name := range a.Names() {
			id, _ := a.Identity(name)
			var labels []string
			for _, key := range slices.Sorted(maps.Keys(id.Labels)) {
				labels = append(labels, key+"="+id.Labels[key])
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", show.Text(name), id.Role, id.Expires.Format(time.DateOnly), show.Text(strings.Join(labels, ",")))
		}
		return table.Flush()
	}
	return cmd
}
