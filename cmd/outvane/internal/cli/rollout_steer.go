package cli

import (
	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/rollout"
	"github.com/outvane/outvane/internal/show"
)

func rolloutPauseCommand(s *settings) *cobra.Command {
	return s.steerCommand(rollout.Pause, &cobra.Command{
		Use:   "pause KIND/NAME",
		Short: "Keep a change from reaching any more devices",
		Long: `Keep a change from reaching any more devices. Those that have it keep it.

The pause also holds for later changes of the spec, until outvane rollout resume.`,
		Example: "  outvane rollout pause edgeconfig/shops",
	})
}

func rolloutResumeCommand(s *settings) *cobra.Command {
	return s.steerCommand(rollout.Resume, &cobra.Command{
		Use:   "resume KIND/NAME",
		Short: "Let a paused or halted rollout go on",
		Long: `Let a paused or halted rollout go on.

On a halted one, the failures so far stop counting, and new ones can halt it again.`,
		Example: "  outvane rollout resume edgeconfig/shops",
	})
}

func rolloutUndoCommand(s *settings) *cobra.Command {
	var to int64
	cmd := s.steerCommand(func(o *rollout.Object) (rollout.Change, error) { return rollout.Undo(o, to) }, &cobra.Command{
		Use:   "undo KIND/NAME",
		Short: "Give the devices an earlier revision",
		Long: `Give the devices an earlier revision: the last that was complete, unless one is named.

The spec stays as it is, so a GitOps tool has nothing to put back. The undo holds
until the spec changes, or until --to-revision names the spec's own revision.`,
		Example: `  outvane rollout undo edgeconfig/shops --dry-run
  outvane rollout undo edgeconfig/shops --to-revision 3`,
	})
	cmd.Flags().Int64Var(&to, "to-revision", 0, "the `number` of the revision to go back to; 0 means the last that was complete")
	return cmd
}

// steerCommand completes cmd, so that it applies the change that plan returns, and has --dry-run.
func (s *settings) steerCommand(plan func(*rollout.Object) (rollout.Change, error), cmd *cobra.Command) *cobra.Command {
	var dryRun string
	choiceFlag(cmd, &dryRun, "dry-run", "", []string{rollout.DryRunNone, rollout.DryRunClient, rollout.DryRunServer}, "only say what would be done")
	cmd.Flag("dry-run").NoOptDefVal = rollout.DryRunClient

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := s.openRollout(cmd, args)
		if err != nil {
			return err
		}
		o, change, err := client.Steer(cmd.Context(), plan, dryRun)
		if err != nil {
			return err
		}
		out, outcome := cmd.OutOrStdout(), o.String()+" "+change.Outcome
		if dryRun == rollout.DryRunNone {
			return printLines(out, []string{show.Join("\n", outcome, change.Note)})
		}
		if err := printLines(out, []string{outcome + " (dry run)"}); err != nil || change.Revision == 0 {
			return err
		}
		record, err := client.Revision(cmd.Context(), o, change.Revision)
		if err != nil {
			return err
		}
		return printRevision(out, record, show.AsTable)
	}
	return cmd
}
