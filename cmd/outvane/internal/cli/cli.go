// Package cli is the command line of outvane, the operator's tool. Each command
// is one file, and one line in the table below.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/internal/version"
)

// commands holds every command but help and completion, which cobra adds.
var commands = []func(*settings) *cobra.Command{
	initCommand,
	crdsCommand,
	tokenCommand,
	approveCommand,
	enrollCommand,
	listCommand,
	renewCommand,
	replaceCommand,
	retireCommand,
	brokerCommand,
	backupCommand,
	restoreCommand,
	doctorCommand,
	consoleCommand,
	topCommand,
	watchCommand,
	describeCommand,
	historyCommand,
	uptimeCommand,
	inventoryCommand,
	explainCommand,
	waitCommand,
	rolloutCommand,
	simulateCommand,
	versionCommand,
}

var errInterrupted = errors.New("interrupted")

// Run runs one command and returns the exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(append([]string{}, args...)) // given nil, cobra reads os.Args
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, "outvane:", show.Line(err.Error()))
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use: "outvane",
		Long: `Outvane watches and manages a fleet of edge devices.

Each global flag is also a variable: --broker is OUTVANE_BROKER.`,
		Example: `  export OUTVANE_BROKER=mqtt://broker.example.com
  outvane top
  outvane describe pi-7`,
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("outvane {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	s := declareSettings(root)
	for _, command := range commands {
		root.AddCommand(command(s))
	}
	extendFlagSyntax(root)
	return root
}

// argCount requires from least to most arguments, and otherwise shows how the command is used.
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s (see %s --help)", cmd.UseLine(), cmd.CommandPath())
		}
		return nil
	}
}
