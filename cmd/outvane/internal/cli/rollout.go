package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/rollout"
)

func rolloutCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Follow and steer the rollout of an EdgeConfig or an EdgeService",
		Long: `Follow and steer the rollout of an EdgeConfig or an EdgeService.

These commands use only Kubernetes, and none changes a spec.`,
		Example: `  kubectl apply -f shops.yaml && outvane rollout status edgeconfig/shops
  outvane rollout undo edgeservice detector -n media`,
		// Left to itself, cobra answers a mistyped command with help and success.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return fmt.Errorf("rollout has no command %q: use status, history, pause, resume or undo", args[0])
		},
	}
	cmd.PersistentFlags().StringP("namespace", "n", "", "an EdgeService's `namespace`; without it, the kubeconfig's")
	cmd.AddCommand(rolloutStatusCommand(s), rolloutHistoryCommand(s), rolloutPauseCommand(s), rolloutResumeCommand(s), rolloutUndoCommand(s))
	for _, sub := range cmd.Commands() {
		sub.Args, sub.ValidArgsFunction = argCount(1, 2), cobra.NoFileCompletions
	}
	return cmd
}

func (s *settings) openRollout(cmd *cobra.Command, args []string) (*rollout.Client, error) {
	cluster, ref, err := s.findObject(args, cmd.Flag("namespace").Value.String())
	if err != nil {
		return nil, err
	}
	return rollout.Open(cmd.Context(), cluster, ref)
}
