package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/show"
)

func watchCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [DEVICE...]",
		Short: "Print the fleet's changes and events, one line each",
		Long: `Print the fleet's changes and events, one line each, until Ctrl-C.

A DEVICE may be a pattern, as in 'pi-*'. Backlogs are unpacked, so an event from
an outage shows when it is delivered. The types sample, ack and resync show only
when asked for.`,
		Example: `  outvane watch
  outvane watch 'pi-*' --type status,event
  outvane watch pi-7 --type sample -o json | jq .payload.cpu`,
		Args:              argCount(0, math.MaxInt),
		ValidArgsFunction: s.completeDevices,
	}
	var choices []string
	for _, t := range monitor.AllTypes() {
		choices = append(choices, string(t))
	}
	choices = append(choices, "all")
	names := cmd.Flags().StringSliceP("type", "t", nil, "the `types` to show: "+strings.Join(choices, ", "))
	completeFlag(cmd, "type", choices)
	var format string
	choiceFlag(cmd, &format, "output", "o", []string{"text", "json"}, "the `format`")

	cmd.RunE = func(cmd *cobra.Command, patterns []string) error {
		for _, name := range *names {
			if !slices.Contains(choices, strings.TrimSpace(name)) {
				return fmt.Errorf("--type: %q is unknown: use %s", name, strings.Join(choices, ", "))
			}
		}
		for _, pattern := range patterns {
			if err := checkPattern(pattern); err != nil {
				return err
			}
		}
		o := monitor.Options{Broker: s.broker, Fleet: s.fleet, Feed: monitor.NewFeed(typesNamed(*names), patterns)}
		if len(patterns) == 1 && input.CheckName(patterns[0]) == nil {
			o.Device = patterns[0] // subscribe to this device alone
		}
		m, err := monitor.Connect(cmd.Context(), o)
		if err != nil {
			return err
		}
		defer m.Close()
		write := textWriter(cmd.OutOrStdout())
		if format == "json" {
			write = jsonWriter(cmd.OutOrStdout())
		}
		for change := range o.Feed.Changes(cmd.Context()) {
			if err := write(change); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func typesNamed(names []string) (types []monitor.ChangeType) {
	for _, name := range names {
		types = append(types, monitor.ChangeType(strings.TrimSpace(name)))
	}
	switch {
	case len(types) == 0:
		return monitor.UsualTypes()
	case slices.Contains(types, "all"):
		return monitor.AllTypes()
	}
	return types
}

// checkPattern refuses what could never match, since watching it would look like a quiet fleet.
func checkPattern(pattern string) error {
	if !strings.ContainsAny(pattern, "*?[") {
		return input.CheckName(pattern)
	}
	if _, err := path.Match(pattern, ""); err != nil || pattern != strings.ToLower(pattern) {
		return fmt.Errorf("%q is not a valid pattern: use lower case with *, ? and [a-z], as in 'pi-*'", pattern)
	}
	return nil
}

func textWriter(w io.Writer) func(monitor.Change) error {
	nameWidth := 12
	return func(c monitor.Change) error {
		nameWidth = max(nameWidth, len(c.Device))
		if c.Device == "" {
			c.Device = "-"
		}
		_, err := fmt.Fprintf(w, "%s %-*s %-10s %s\n", c.Time.Format(time.TimeOnly), nameWidth, c.Device, c.Type, show.Text(c.Message))
		return err
	}
}

func jsonWriter(w io.Writer) func(monitor.Change) error {
	return func(c monitor.Change) error {
		var line strings.Builder
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		c.Time = c.Time.UTC().Truncate(time.Millisecond)
		if err := encoder.Encode(c); err != nil {
			return err
		}
		_, err := fmt.Fprintln(w, show.JSON(strings.TrimSuffix(line.String(), "\n")))
		return err
	}
}
