package cli

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/show"
)

func rolloutHistoryCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history KIND/NAME",
		Short: "List the stored revisions, or show one",
		Long: `List the stored revisions, or show one.

Under ROLES, "spec" is what the object says, "target" what is being rolled out,
and "stable" the last that was complete. CHANGE CAUSE is the annotation
kubernetes.io/change-cause as it was when the revision was made.`,
		Example: `  outvane rollout history edgeconfig/shops
  outvane rollout history edgeconfig/shops --revision 3`,
	}
	format := listingFlag(cmd)
	revision := cmd.Flags().Int64("revision", 0, "show the content of the revision with this `number`")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *revision != 0 && *format == show.AsCSV {
			return errors.New("a revision's content is no table: leave out -o, or use -o json")
		}
		client, err := s.openRollout(cmd, args)
		if err != nil {
			return err
		}
		o, err := client.Get(cmd.Context())
		if err != nil {
			return err
		}
		list, err := o.History()
		if err != nil {
			return err
		}
		if unseen := o.Unobserved(); unseen != "" {
			cmd.PrintErrln("This may be out of date:", show.Text(unseen))
		}
		if *revision == 0 {
			return list.Write(cmd.OutOrStdout(), *format)
		}
		record, err := client.Revision(cmd.Context(), o, *revision)
		if err != nil {
			return err
		}
		return printRevision(cmd.OutOrStdout(), record, *format)
	}
	return cmd
}

func printRevision(out io.Writer, record *v1alpha1.RevisionRecord, format string) error {
	if format == show.AsJSON {
		text, err := json.Marshal(record)
		if err != nil {
			return err
		}
		return printLines(out, []string{show.JSON(string(text))})
	}
	text, err := yaml.Marshal(record)
	if err != nil {
		return err
	}
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	for i, line := range lines {
		lines[i] = show.Text(line)
	}
	return printLines(out, lines)
}
