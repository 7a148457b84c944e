package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/protocol/query"
	"github.com/outvane/outvane/internal/show"
)

// maxExportedPoints bounds what -o json and -o csv hold in memory: about two months of one series.
const maxExportedPoints = 500_000

func historyCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history DEVICE [READING...]",
		Short: "Draw a device's readings over time, with its events",
		Long: `Draw a device's readings over time, with its outages and events. A gap is left blank.

A reading is cpu (the default), memory, disk, temperature, load, gpu or backlog, the name of
a series, or a metric or counter that a program reports. --list shows those that a device has.
With -o json or -o csv, history prints each stored point and each event.`,
		Example: `  outvane history pi-7 --query-url http://localhost:9465
  outvane history pi-7 temperature fps --since 7d
  outvane history pi-7 disk -l mount=/data --month last -o csv`,
		Args:              argCount(1, 100),
		ValidArgsFunction: s.completeDevices,
	}
	s.queryFlags(cmd)
	period, format := declarePeriod(cmd, 3*time.Hour), listingFlag(cmd)
	match := cmd.Flags().StringToStringP("label", "l", nil, "only series with these labels, as `pairs` such as mount=/data")
	list := cmd.Flags().Bool("list", false, "list the device's readings")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := input.CheckName(args[0]); err != nil {
			return err
		}
		h := deviceHistory{device: args[0], names: args[1:], labels: *match}
		h.Request = availability.Request{Fleet: s.fleet, Devices: args[:1], Now: time.Now()}
		if h.Period, err = period.resolve(h.Now); err != nil {
			return err
		}
		if h.store, err = s.openHistory(cmd); err != nil {
			return err
		}
		defer h.store.Close()
		switch ctx, out := cmd.Context(), cmd.OutOrStdout(); {
		case *list:
			return h.list(ctx, out, *format)
		case *format == show.AsTable:
			return h.draw(ctx, out)
		default:
			return h.export(ctx, out, *format)
		}
	}
	return cmd
}

// deviceHistory is what one call of outvane history asks for.
type deviceHistory struct {
	availability.Request
	store  *query.Client
	device string
	names  []string // empty for the default
	labels map[string]string
}

// read visits the points of each reading. It fails if a reading that was asked for by name or label has no series.
func (h *deviceHistory) read(ctx context.Context, visit func(availability.Series) error) error {
	names := h.names
	if len(names) == 0 {
		names = []string{"cpu"}
	}
	// Two names can mean one series.
	firstIndex := map[string]int{}
	for i, name := range names {
		found := false
		err := h.store.Read(ctx, query.Reading{Fleet: h.Fleet, Device: h.device, Name: name, Labels: h.labels}, h.Period, func(s availability.Series) error {
			found = true
			key := query.SortKey(s.Labels)
			if first, seen := firstIndex[key]; seen && first != i {
				return nil
			}
			firstIndex[key] = i
			return visit(s)
		})
		if err != nil {
			return err
		} else if !found && (len(h.names) > 0 || len(h.labels) > 0) {
			return fmt.Errorf("%s has no such reading as %q from %s: see outvane history %s --list", h.device, name, describePeriod(h.Period), h.device)
		}
	}
	return nil
}

func (h *deviceHistory) errNothing() error {
	return fmt.Errorf("there is no history of %s in the fleet %s from %s: check the name, --fleet and the period", h.device, h.Fleet, describePeriod(h.Period))
}

func (h *deviceHistory) list(ctx context.Context, out io.Writer, format string) error {
	all, err := h.store.Series(ctx, h.Fleet, h.device, h.Period)
	if err != nil {
		return err
	} else if len(all) == 0 {
		return h.errNothing()
	}
	listing := show.NewListing("reading", "labels")
	for _, series := range all {
		name, labels := query.ShortName(series)
		listing.Add(show.String(name), show.Labels(labels))
	}
	return listing.Write(out, format)
}

// export prints points and events as one listing, in order of time.
func (h *deviceHistory) export(ctx context.Context, out io.Writer, format string) error {
	type row struct {
		millis int64
		key    string
		cells  []show.Cell
	}
	var rows []row
	err := h.read(ctx, func(s availability.Series) error {
		name, labels := query.ShortName(s.Labels)
		key, nameCell, labelsCell := query.SortKey(s.Labels), show.String(name), show.Labels(labels)
		for _, p := range s.Points {
			rows = append(rows, row{p.Millis, key, []show.Cell{show.Time(p.Time()), nameCell, labelsCell, show.Float(p.Value), {}, {}}})
		}
		if len(rows) > maxExportedPoints {
			return errors.New("that is over 500,000 points: choose a shorter period, or fewer series with --label")
		}
		return nil
	})
	if err != nil {
		return err
	}
	events, err := h.store.Events(ctx, h.Fleet, h.device, h.Period)
	if err != nil {
		return err
	}
	for _, e := range events {
		labels := map[string]string{"condition": e.Condition, "status": e.Status, "reason": e.Reason}
		maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
		rows = append(rows, row{e.Time.UnixMilli(), "", []show.Cell{show.Time(e.Time), {}, show.Labels(labels), {}, show.String(e.Type), show.String(e.Message)}})
	}
	if len(rows) == 0 {
		return h.errNothing()
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.millis, b.millis), cmp.Compare(a.key, b.key)) })
	listing := show.NewListing("time", "reading", "labels", "value", "event", "message")
	for _, r := range rows {
		listing.Add(r.cells...)
	}
	return listing.Write(out, format)
}
