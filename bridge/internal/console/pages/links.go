package pages

import (
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/bridge/internal/console/view"
)

type link struct{ name, path string }

// toList is the URL fragment that scrolls to a page's list.
const toList = "#list"

// A pageURL returns the URL of one page of a list.
type pageURL func(page int) string

func fleetPages(f view.FleetFilter) pageURL {
	return func(page int) string { f.Page = page; return f.Path() }
}

func objectsPages(f view.ObjectsFilter) pageURL {
	return func(page int) string { f.Page = page; return f.Path() }
}

func eventsPages(f view.EventsFilter) pageURL {
	return func(page int) string { f.Page = page; return f.Path() }
}

func availabilityPages(f view.AvailabilityFilter) pageURL {
	return func(page int) string { f.Page = page; return f.Path() }
}

// withState returns the URL that filters by a state, or that clears the filter if it is that state already.
func withState(f view.FleetFilter, state view.DeviceState) string {
	if f.State == state {
		state = ""
	}
	f.State, f.Page = state, 1
	return f.Path()
}

// toggled removes a key=value pair if labels has it. Otherwise it adds the pair, in place of any with the same key.
func toggled(labels []string, pair string) []string {
	key, _, _ := strings.Cut(pair, "=")
	rest := slices.DeleteFunc(slices.Clone(labels), func(p string) bool { return strings.HasPrefix(p, key+"=") })
	if slices.Contains(labels, pair) {
		return rest
	}
	return append(rest, pair)
}

func withLabel(f view.FleetFilter, pair string) string {
	f.Labels, f.Page = toggled(f.Labels, pair), 1
	return f.Path()
}

func withSort(f view.FleetFilter, by view.Sort) string {
	f.Sort, f.Reverse, f.Page = by, f.Sort == by && !f.Reverse, 1
	return f.Path()
}

func sortDirection(f view.FleetFilter, by view.Sort) string {
	switch {
	case f.Sort != by:
		return "none"
	case (by == view.SortName) != f.Reverse:
		return "ascending"
	}
	return "descending"
}

// notInNotices leaves out the bridge's own faults. They have no page to link to, and are shown at the top of every page.
func notInNotices(items []view.Attention) []view.Attention {
	return slices.DeleteFunc(slices.Clone(items), func(a view.Attention) bool { return a.Path == "/" })
}

func attentionPath(a view.Attention) string {
	if strings.HasPrefix(a.Path, "/?") {
		return a.Path + toList
	}
	return a.Path
}

// choice is one of a row of links, of which one is the present view.
type choice struct {
	link
	current bool
}

// rangeChoices returns a link for each named range, and one for the current range if it is not among them.
func rangeChoices(current view.Range, path func(view.Range) string, names ...string) (choices []choice) {
	if !slices.Contains(names, current.Name) {
		names = append(names, current.Name)
	}
	for _, name := range names {
		c := choice{link{name, path(view.Range{Name: name})}, name == current.Name}
		if month, err := time.Parse(view.MonthLayout, name); err == nil {
			c.name = month.Format("Jan 2006")
		} else if name == "" {
			c.link = link{"Fixed", path(current)}
		}
		choices = append(choices, c)
	}
	return choices
}

func deviceRanges(name string, current view.Range) []choice {
	return rangeChoices(current, func(r view.Range) string { return view.DevicePathIn(name, r) }, "15m", "1h", "6h", "24h", "7d", "30d")
}

func eventsRanges(f view.EventsFilter) []choice {
	return rangeChoices(f.Range, func(r view.Range) string { f.Range, f.Page = r, 1; return f.Path() }, "1h", "24h", "7d", "30d")
}

func availabilityRanges(f view.AvailabilityFilter, now time.Time) []choice {
	now = now.UTC()
	return rangeChoices(f.Range, func(r view.Range) string { f.Range, f.Page = r, 1; return f.Path() },
		"1h", "24h", "7d", "30d", now.AddDate(0, 0, -now.Day()).Format(view.MonthLayout), now.Format(view.MonthLayout))
}

// around is a range that shows a period with some time on each side.
func around(p view.Period) view.Range {
	margin := min(max(p.To.Sub(p.From)/2, 10*time.Minute), 24*time.Hour)
	return view.Range{From: p.From.Add(-margin), To: p.To.Add(margin)}
}

// availabilityRowPath leads from a label's value to its devices, and from a device to its page.
func availabilityRowPath(f view.AvailabilityFilter, name string) string {
	if f.By == "" {
		return view.DevicePathIn(name, f.Range)
	}
	if pair := f.By + "=" + name; !slices.Contains(f.Labels, pair) {
		f.Labels = toggled(f.Labels, pair)
	}
	f.By, f.Page = "", 1
	return f.Path()
}

func availabilityWithout(f view.AvailabilityFilter, pair string) string {
	f.Labels, f.Page = toggled(f.Labels, pair), 1
	return f.Path()
}

func eventsOfAll(f view.EventsFilter) string {
	f.Device, f.Page = "", 1
	return f.Path()
}

// including adds the URL's value to a menu's options, if they lack it.
func including(options []string, value string) []string {
	if value == "" || slices.Contains(options, value) {
		return options
	}
	return append(slices.Clone(options), value)
}
