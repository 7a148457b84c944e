package cli

import (
	"flag"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/query"
)

// settings are the global flags. They are loaded by the time that a command runs.
type settings struct {
	broker     mqtt.Broker
	fleet      string
	kubeconfig string
	query      query.Config
	// set knows which of them were given.
	set *config.Set
}

func declareSettings(root *cobra.Command) *settings {
	s := &settings{fleet: v1alpha1.DefaultFleet, set: config.NewSet("outvane", "")}
	s.broker.Declare(s.set)
	s.set.CheckedVar(&s.fleet, "fleet", input.CheckName, "the fleet's `name`")
	s.set.StringVar(&s.kubeconfig, "kubeconfig", "", "a kubeconfig `file`; without it, the one that kubectl uses")

	s.query.Declare(s.set, "the bridge's --console-listen, or of the store that it writes to")

	s.addFlagsTo(root.PersistentFlags(), func(name string) bool { return name != "version" && !strings.HasPrefix(name, query.FlagPrefix) })
	root.PersistentPreRunE = func(*cobra.Command, []string) error { return s.load() }
	return s
}

// addFlagsTo adds the wanted flags of s.set to one of cobra's flag sets.
func (s *settings) addFlagsTo(to *pflag.FlagSet, wanted func(name string) bool) {
	s.set.VisitAll(func(f *flag.Flag) {
		if wanted(f.Name) {
			cobraFlag := pflag.PFlagFromGoFlag(f)
			cobraFlag.Value = settingFlag{cobraFlag.Value, s.set, f.Name}
			to.AddFlag(cobraFlag)
		}
	})
}

// queryFlags declares the settings of a command that reads history. As with the global ones, variables and the file set them too.
func (s *settings) queryFlags(cmd *cobra.Command) {
	s.addFlagsTo(cmd.Flags(), func(name string) bool { return strings.HasPrefix(name, query.FlagPrefix) })
}

func (s *settings) openHistory(cmd *cobra.Command) (*query.Client, error) {
	return s.query.Open(s.broker.Plaintext, func(warning string) { cmd.PrintErrln("The history store warns:", warning) })
}

// settingFlag is a cobra flag that is set through the [config.Set], so that no variable or config file overrides it.
type settingFlag struct {
	pflag.Value
	set  *config.Set
	name string
}

func (s settingFlag) Set(text string) error { return s.set.Set(s.name, text) }

// load adds the variables and the file to the flags that cobra has parsed.
func (s *settings) load() error { return config.Load(s.set, &struct{}{}, nil, io.Discard) }

// cluster finds the cluster as kubectl does, and makes no request. With no
// kubeconfig at all, the error is [inspect.ErrNoCluster].
func (s *settings) cluster() (*inspect.Cluster, error) { return inspect.Open(s.kubeconfig) }
