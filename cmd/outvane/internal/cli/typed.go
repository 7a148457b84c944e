package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/outvane/outvane/internal/config"
)

// acceptAsTyped lets the durations of a command, and of all below it, be such as 30d, and their paths start with ~/.
func acceptAsTyped(cmd *cobra.Command) {
	accept := func(f *pflag.Flag) {
		switch kind := f.Value.Type(); {
		case kind == "duration":
			f.Value = respelled{f.Value, func(text string) (string, error) {
				d, err := config.ParseDuration(text)
				return d.String(), err
			}}
		case kind == "string" && config.TakesPath(f.Usage) && f.Name != "key-path": // that ~ is the device's
			f.Value = respelled{f.Value, config.ExpandHome}
			_ = f.Value.Set(f.DefValue) // it may be a variable's; with no home, it stays as it is
		}
	}
	cmd.Flags().VisitAll(accept)
	cmd.PersistentFlags().VisitAll(accept)
	for _, below := range cmd.Commands() {
		acceptAsTyped(below)
	}
}

type respelled struct {
	pflag.Value
	respell func(string) (string, error)
}

func (r respelled) Set(text string) error {
	text, err := r.respell(text)
	if err != nil {
		return err
	}
	return r.Value.Set(text)
}
