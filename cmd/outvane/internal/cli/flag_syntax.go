package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/outvane/outvane/internal/config"
)

// extendFlagSyntax lets the flags of cmd and its subcommands take durations such as 30d, and paths that start with ~/.
func extendFlagSyntax(cmd *cobra.Command) {
	accept := func(f *pflag.Flag) {
		switch kind := f.Value.Type(); {
		case kind == "duration":
			f.Value = normalizedFlag{f.Value, func(text string) (string, error) {
				d, err := config.ParseDuration(text)
				return d.String(), err
			}}
		case kind == "string" && config.TakesPath(f.Usage) && f.Name != "key-path": // --key-path is a path on the device
			f.Value = normalizedFlag{f.Value, config.ExpandHome}
			_ = f.Value.Set(f.DefValue) // the default may come from a variable; if HOME is unset, it stays as it is
		}
	}
	cmd.Flags().VisitAll(accept)
	cmd.PersistentFlags().VisitAll(accept)
	for _, sub := range cmd.Commands() {
		extendFlagSyntax(sub)
	}
}

type normalizedFlag struct {
	pflag.Value
	respell func(string) (string, error)
}

func (r normalizedFlag) Set(text string) error {
	text, err := r.respell(text)
	if err != nil {
		return err
	}
	return r.Value.Set(text)
}
