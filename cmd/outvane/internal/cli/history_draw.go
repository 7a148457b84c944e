package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/cmd/outvane/internal/chart"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/protocol/query"
	"github.com/outvane/outvane/internal/show"
)

// The limits of a drawing. It says so when it leaves out plots or notes.
const (
	maxPlots            = 12
	maxNotes            = 40
	maxExplainedOutages = 200
	widthWhenPiped      = 100
)

func (h *deviceHistory) draw(ctx context.Context, out io.Writer) error {
	width, terminal := terminalWidth(out)
	if !terminal {
		width = widthWhenPiped
	}
	axis := chart.NewAxis(h.Period, width)
	plots, err := h.plot(ctx, axis)
	if err != nil {
		return err
	}
	events, err := h.store.Events(ctx, h.Fleet, h.device, h.Period)
	if err != nil {
		return err
	}
	devices, err := availability.Read(ctx, h.store, h.Request)
	if err == nil {
		_, err = availability.Explain(ctx, h.store, h.Request, devices, maxExplainedOutages)
	}
	if err != nil {
		return err
	}
	device := &availability.Device{}
	if len(devices) > 0 {
		device = devices[0]
	} else if len(plots)+len(events) == 0 {
		return h.errNothing()
	}

	lines := slices.Concat([]string{h.device + ", " + describePeriod(h.Period)}, plots, []string{"", axis.Online(device.Spans)})
	if len(events) > 0 {
		lines = append(lines, axis.Events(events))
	}
	return printLines(out, slices.Concat(lines, axis.Times(), []string{"", chart.Legend}, notes(events, device.Outages)))
}

func (h *deviceHistory) plot(ctx context.Context, axis chart.Axis) (lines []string, err error) {
	plots, titles := map[string]*chart.Plot{}, map[string]string{}
	err = h.read(ctx, func(s availability.Series) error {
		key := query.SortKey(s.Labels)
		if plots[key] == nil {
			name, labels := query.ShortName(s.Labels)
			counter := strings.HasSuffix(s.Labels["__name__"], "_total")
			plots[key], titles[key] = chart.NewPlot(axis, name, counter), plotTitle(name, labels, counter)
		}
		plots[key].Add(s.Points)
		return nil
	})
	for i, key := range slices.Sorted(maps.Keys(plots)) {
		if i == maxPlots {
			return append(lines, "", fmt.Sprintf("%d more series are not drawn. Choose among them with --label.", len(plots)-i)), err
		}
		lines = slices.Concat(lines, []string{"", titles[key]}, plots[key].Lines())
	}
	return lines, err
}

func plotTitle(name string, labels map[string]string, counter bool) string {
	if counter {
		name += " per second"
	}
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		name += " " + label + "=" + labels[label]
	}
	return show.Text(name)
}

// notes lists the newest events and outages, in order of time.
func notes(events []availability.Event, outages []availability.Outage) []string {
	type note struct {
		time time.Time
		text string
	}
	var all []note
	for _, e := range events {
		what := e.Type
		if e.Condition != "" {
			what = e.Condition + " is " + e.Status
		}
		all = append(all, note{e.Time, show.Join(": ", what, e.Reason, e.Message)})
	}
	for _, o := range outages {
		text := "Down for " + show.Duration(o.Down.Seconds())
		if o.Open {
			text += " and not back"
		}
		if cause := o.Cause(); cause != availability.CauseUnknown {
			text += ": " + string(cause)
		}
		all = append(all, note{o.Start, text})
	}
	if len(all) == 0 {
		return nil
	}
	slices.SortStableFunc(all, func(a, b note) int { return a.time.Compare(b.time) })
	lines := []string{""}
	if older := len(all) - maxNotes; older > 0 {
		lines, all = append(lines, fmt.Sprintf("%d older events and outages are not listed. See -o json, and outvane uptime --outages.", older)), all[older:]
	}
	for _, n := range all {
		lines = append(lines, n.time.Format(time.DateTime)+"  "+show.Line(n.text))
	}
	return lines
}
