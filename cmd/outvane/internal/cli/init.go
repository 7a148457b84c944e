package cli

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/show"
)

func initCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init --host NAME[:PORT]",
		Short: "Make a fleet's authority, the broker's files and the bridge's bundle",
		Long: `Make a fleet's certificate authority, a folder that mosquitto runs from, and the
bundles of the bridge and the operator.

Run again, it keeps every key and makes only what is missing. Another --host adds
a name to the broker's certificate. Another --fleet adds a fleet, on its own ports.`,
		Example: `  outvane init --host broker.example.com
  outvane init --host broker.example.com --host 192.0.2.7 --broker-dir /etc/mosquitto/outvane
  outvane init --host broker.example.com:8884 --fleet lab`,
		Args: argCount(0, 0),
	}
	f := folderFlag(cmd, s)
	var o pki.InitOptions
	cmd.Flags().StringSliceVar(&o.Hosts, "host", nil, "each `name` or address under which the broker is reached; bundles get the first")
	cmd.Flags().StringVar(&o.BrokerDir, "broker-dir", "", "the `path` at which the broker will find its folder; without it, mosquitto must start in that folder")
	cmd.Flags().IntVar(&o.DevicePort, "device-port", 0, "the broker's second `port`, for devices that join or have renewed (default: the first + 10)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.Fleet = f.chosenFleet()
		made, err := pki.Init(f.dir, o)
		printRecovered(cmd.OutOrStdout(), made.Recovered)
		if err != nil {
			return err
		}
		a, err := pki.Open(f.dir, made.Fleet)
		if err != nil {
			return err
		}
		defer a.Close()
		w, broker := cmd.OutOrStdout(), shellQuote(a.BrokerDir())
		if made.New {
			fmt.Fprintf(w, "Made the fleet %s, on %s. Back up %s, and keep it secret.\n", a.Fleet, made.URL, shellQuote(f.dir))
		} else {
			fmt.Fprintf(w, "The fleet %s, on %s, was there already. Its keys are kept.\n", a.Fleet, made.URL)
			made.BrokerChanged = made.BrokerChanged && !made.Restart // a reload would not do
			printIssued(w, a, made.Issued)
		}
		if made.OpenedPort != 0 {
			fmt.Fprintf(w, "Devices join, and connect once they have renewed, on a second port: let them reach %s.\n", a.DeviceURL())
		}
		if bridge := a.NameOf(bundle.Bridge); !made.New && slices.Contains(made.Names, bridge) {
			fmt.Fprintf(w, "Give %s to the bridge.\n", shellQuote(a.PathOf(bridge)))
		}
		if made.BrokerUser != "" {
			fmt.Fprintf(w, "%s belongs to the user %s, which mosquitto becomes when root starts it.\n", broker, made.BrokerUser)
		}
		if filepath.Ext(made.Config) == ".new" {
			fmt.Fprintf(w, "mosquitto.conf has been edited, and is left alone: merge %s into it.\n", shellQuote(made.Config))
		}
		if made.Restart {
			fmt.Fprintf(w, "If the broker is running, give it %s and restart it: a reload does not change its listeners.\n", broker)
		}
		if !made.New {
			return nil
		}
		start, enroll := "(cd "+broker+` && ulimit -Sn "$(ulimit -Hn)" && mosquitto -c mosquitto.conf)`, "outvane enroll NAME"
		if o.BrokerDir != "" {
			start = "copy " + broker + " to " + o.BrokerDir + ", for mosquitto's user, and use its mosquitto.conf"
		}
		if cmd.Flags().Changed("dir") {
			enroll += " --dir " + shellQuote(f.dir)
		}
		if o.Fleet != "" {
			enroll += " --fleet " + a.Fleet
		}
		_, err = fmt.Fprintf(w, "\nStart the broker:  %s\nStart the bridge:  outvane-bridge --bundle %s\nAdd a device:      %s\n",
			start, shellQuote(a.PathOf(a.NameOf(bundle.Bridge))), enroll)
		return err
	}
	return cmd
}

// shellQuote quotes a path for a command that is meant to be pasted.
func shellQuote(path string) string {
	if regexp.MustCompile(`^[\w./-]+$`).MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(show.Text(path), "'", `'\''`) + "'"
}
