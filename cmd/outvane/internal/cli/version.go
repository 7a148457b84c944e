package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/version"
)

func versionCommand(*settings) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the tool's version",
		Example: "  outvane version",
		Args:    argCount(0, 0),
		Run:     func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "outvane", version.String()) },
	}
}
