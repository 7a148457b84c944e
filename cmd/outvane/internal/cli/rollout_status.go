package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/cmd/outvane/internal/rollout"
	"github.com/outvane/outvane/internal/show"
)

// rolloutWatch is the flags of outvane rollout status.
type rolloutWatch struct {
	rollout.Goal
	watch   bool
	timeout time.Duration
}

func rolloutStatusCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status KIND/NAME",
		Short: "Follow a rollout until it is complete or halts",
		Long: `Follow a rollout until it is complete or halts, and then show its waves.

It exits with 0 only if the rollout of the present spec is complete, and a bridge
has checked that lately. Devices that are offline are counted apart, and do not
hold it up. With -o json or -o csv it prints the waves alone.`,
		Example: `  kubectl apply -f shops.yaml && outvane rollout status edgeconfig/shops --timeout 2h
  outvane rollout status edgeservice/detector --watch=false`,
	}
	var w rolloutWatch
	flags, format := cmd.Flags(), listingFlag(cmd)
	flags.BoolVarP(&w.watch, "watch", "w", true, "follow the rollout to its end; --watch=false looks once")
	flags.DurationVar(&w.timeout, "timeout", 0, "how long to follow it; 0 means no limit")
	flags.Int64Var(&w.Revision, "revision", 0, "fail unless the revision with this `number` is rolled out; 0 follows the latest")
	flags.BoolVar(&w.Undone, "undone", false, "succeed at the end of an undo too, although the devices do not run the spec")
	flags.DurationVar(&w.MaxAge, "max-age", 0, "how long ago a bridge may last have checked the status; without it 3m")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if w.timeout < 0 || w.MaxAge < 0 || w.Revision < 0 {
			return errors.New("--timeout, --max-age and --revision cannot be negative")
		}
		client, err := s.openRollout(cmd, args)
		if err != nil {
			return err
		}
		w.MaxAge = cmp.Or(w.MaxAge, inspect.MaxAge(client.Ref))
		last, err := w.follow(cmd, client)
		if last == nil || last.Unobserved() != "" { // the status predates the latest spec, undo or resume
			return err
		}
		return cmp.Or(err, w.print(cmd.OutOrStdout(), last, *format))
	}
	return cmd
}

// follow prints each change of progress, and returns the object as it last was, if it could be read.
func (w rolloutWatch) follow(cmd *cobra.Command, client *rollout.Client) (*rollout.Object, error) {
	for start, shown := time.Now(), ""; ; {
		o, progress, err := client.Check(cmd.Context(), w.Goal)
		switch {
		case cmd.Context().Err() != nil:
			return nil, errInterrupted
		case err != nil || progress.Done:
			return o, err
		case !w.watch:
			return o, fmt.Errorf("the rollout is not complete: %s", progress.Message)
		case w.timeout > 0 && time.Since(start) >= w.timeout:
			return o, fmt.Errorf("the rollout is not complete after %s: %s", w.timeout, progress.Message)
		}
		pauseBetweenChecks(cmd, shown, progress.Message)
		shown = progress.Message
	}
}

func (w rolloutWatch) print(out io.Writer, o *rollout.Object, format string) error {
	waves := o.Waves()
	if format == show.AsTable {
		if err := printLines(out, sheetLines(out, o.Sheet(w.MaxAge))); err != nil || waves.Len() == 0 {
			return err
		}
		fmt.Fprintln(out)
	}
	return waves.Write(out, format)
}
