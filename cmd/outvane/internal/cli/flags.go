package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// choiceFlag declares a flag that takes one of a few words, and completes them. The first is the default.
func choiceFlag(cmd *cobra.Command, target *string, name, shorthand string, choices []string, usage string) {
	*target = choices[0]
	cmd.Flags().VarP(choice{target, choices}, name, shorthand, usage+": "+strings.Join(choices, ", "))
	completeFlag(cmd, name, choices)
}

func completeFlag(cmd *cobra.Command, name string, choices []string) {
	// It fails only for a flag that has not been declared.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

type choice struct {
	target  *string
	choices []string
}

func (c choice) String() string { return *c.target }
func (c choice) Type() string   { return "word" }

func (c choice) Set(text string) error {
	if !slices.Contains(c.choices, text) {
		return fmt.Errorf("use one of %s", strings.Join(c.choices, ", "))
	}
	*c.target = text
	return nil
}

// waitFlag declares --wait, for a command that collects heartbeats and then prints once. The default covers three usual heartbeats.
func waitFlag(cmd *cobra.Command) *time.Duration {
	return cmd.Flags().Duration("wait", 35*time.Second, "the longest to wait for heartbeats before printing")
}
