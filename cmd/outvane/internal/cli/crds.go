package cli

import (
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/configs"
)

func crdsCommand(*settings) *cobra.Command {
	return &cobra.Command{
		Use:     "crds",
		Short:   "Print the CustomResourceDefinitions",
		Example: "  outvane crds | kubectl apply -f -",
		Args:    argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fs.WalkDir(configs.CRDs, ".", func(path string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				text, err := configs.CRDs.ReadFile(path) // each starts with ---
				if err == nil {
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s", text)
				}
				return err
			})
		},
	}
}
