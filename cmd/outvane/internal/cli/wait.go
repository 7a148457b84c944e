package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/internal/show"
)

func waitCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait KIND/NAME",
		Short: "Wait until an object is ready on its devices",
		Long: `Wait until an object is ready on its devices, or a Job is complete.

It takes only an answer that is about the object's current generation, and that
a bridge has checked lately. It exits with 1 on a failure or at the timeout.`,
		Example: `  kubectl apply -f web.yaml && outvane wait deployment/web
  outvane wait job/reindex -n media --timeout 1h`,
		Args:              argCount(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	namespace := cmd.Flags().StringP("namespace", "n", "", "the object's `namespace`; without it, the kubeconfig's")
	timeout := cmd.Flags().Duration("timeout", 10*time.Minute, "how long to wait; 0 looks once")
	maxAge := cmd.Flags().Duration("max-age", 0, "how long ago a bridge may last have checked the status; without it 3m, or 15m for an EdgeDevice")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *timeout < 0 || *maxAge < 0 {
			return errors.New("--timeout and --max-age cannot be negative: use durations such as 5m")
		}
		cluster, ref, err := s.findObject(args, *namespace)
		if err != nil {
			return err
		}
		waiter, err := cluster.NewWaiter(cmd.Context(), ref, *maxAge)
		if err != nil {
			return err
		}
		return await(cmd, waiter, *timeout)
	}
	return cmd
}

// await prints each change of progress.
func await(cmd *cobra.Command, waiter *inspect.Waiter, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for shown := ""; ; {
		progress, err := waiter.Check(cmd.Context())
		switch {
		case cmd.Context().Err() != nil:
			return errInterrupted
		case err != nil:
			printFaults(cmd, waiter)
			return err
		case progress.Done:
			return printLines(cmd.OutOrStdout(), []string{show.Join(": ", waiter.Ref.String()+" is done", show.Text(progress.Message))})
		case !time.Now().Before(deadline):
			printFaults(cmd, waiter)
			return fmt.Errorf("%s is not done after %s: %s", waiter.Ref, timeout, progress.Message)
		}
		pauseBetweenChecks(cmd, shown, progress.Message)
		shown = progress.Message
	}
}

// pauseBetweenChecks prints the progress message unless it is the one last shown, and waits a second.
func pauseBetweenChecks(cmd *cobra.Command, shown, message string) {
	if message != shown {
		fmt.Fprintln(cmd.ErrOrStderr(), "Waiting:", show.Text(message))
	}
	select {
	case <-cmd.Context().Done():
	case <-time.After(time.Second):
	}
}

// printFaults lists the devices at fault, if it can. The error that follows is what matters.
func printFaults(cmd *cobra.Command, waiter *inspect.Waiter) {
	faults, _ := waiter.Faults(cmd.Context())
	for _, f := range faults.DevicesAtFault {
		fmt.Fprintln(cmd.ErrOrStderr(), show.Text(show.Join(": ", f.Name, f.Reason, f.Message)))
	}
	if faults.MoreAtFault > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "and %d more\n", faults.MoreAtFault)
	}
}
