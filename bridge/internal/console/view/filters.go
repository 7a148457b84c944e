package view

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// ParameterError says what is wrong with one parameter of a URL.
type ParameterError struct{ Name, Hint string }

func (e *ParameterError) Error() string { return e.Name + ": " + e.Hint }

// FleetFilter picks and orders the devices.
type FleetFilter struct {
	// Search is matched, in any case, within a device's name, labels and reason.
	Search string
	State  DeviceState
	// Labels are key=value pairs, all of which a device must have.
	Labels []string
	Sort   Sort
	// Reverse turns the order round. A device that lacks the value is last either way.
	Reverse bool
	Page    int
}

// Sort is an order of the devices. Ties go by name.
type Sort string

// The values of Sort. Readings and the backlog have the greatest first.
const (
	SortState       Sort = "" // as in [DeviceStates]
	SortName        Sort = "name"
	SortCPU         Sort = "cpu"
	SortMemory      Sort = "memory"
	SortDisk        Sort = "disk"
	SortTemperature Sort = "temperature"
	SortBacklog     Sort = "backlog"
	SortSeen        Sort = "seen" // the longest silent first
)

// ParseFleetFilter reads q, state, label, sort, reverse and page.
func ParseFleetFilter(q url.Values) (FleetFilter, error) {
	p := parser{q: q}
	f := FleetFilter{
		Search: p.text("q"), State: oneOf(&p, "state", DeviceStates...), Labels: p.labels(), Reverse: oneOf(&p, "reverse", "true") != "", Page: p.page(),
		Sort: oneOf(&p, "sort", SortName, SortCPU, SortMemory, SortDisk, SortTemperature, SortBacklog, SortSeen),
	}
	return f, p.err
}

// Path returns the page's URL.
func (f FleetFilter) Path() string {
	q := url.Values{"q": {f.Search}, "state": {string(f.State)}, "label": f.Labels, "sort": {string(f.Sort)}}
	if f.Reverse {
		q.Set("reverse", "true")
	}
	return path("/", q, f.Page)
}

// HasLabels reports whether labels have every key=value pair.
func HasLabels(labels map[string]string, pairs []string) bool {
	return !slices.ContainsFunc(pairs, func(pair string) bool {
		key, want, _ := strings.Cut(pair, "=")
		value, found := labels[key]
		return !found || value != want
	})
}

// DevicePath returns the URL of a device's page.
func DevicePath(name string) string { return "/devices/" + url.PathEscape(name) }

// DevicePathIn is [DevicePath] for a range.
func DevicePathIn(name string, r Range) string {
	return path(DevicePath(name), r.addTo(url.Values{}, DeviceRange), 0)
}

// ObjectsFilter picks objects.
type ObjectsFilter struct {
	// Search is matched, in any case, within the namespace and the name. Kind is one of [Objects.Kinds].
	Search, Kind string
	Page         int
}

// ParseObjectsFilter reads q, kind and page.
func ParseObjectsFilter(q url.Values) (ObjectsFilter, error) {
	p := parser{q: q}
	f := ObjectsFilter{Search: p.text("q"), Kind: p.text("kind"), Page: p.page()}
	return f, p.err
}

// Path returns the page's URL.
func (f ObjectsFilter) Path() string {
	return path("/objects", url.Values{"q": {f.Search}, "kind": {f.Kind}}, f.Page)
}

// Path returns the URL of the object's page: /objects/KIND/NAMESPACE/NAME, or /objects/KIND/NAME.
func (o ObjectRef) Path() string {
	text := "/objects/" + url.PathEscape(o.Kind)
	if o.Namespace != "" {
		text += "/" + url.PathEscape(o.Namespace)
	}
	return text + "/" + url.PathEscape(o.Name)
}

// ObjectFilter picks a page of an object's devices.
type ObjectFilter struct{ Page int }

// ParseObjectFilter reads page.
func ParseObjectFilter(q url.Values) (ObjectFilter, error) {
	p := parser{q: q}
	f := ObjectFilter{Page: p.page()}
	return f, p.err
}

// Path returns the page's URL.
func (f ObjectFilter) Path(o ObjectRef) string { return path(o.Path(), url.Values{}, f.Page) }

// EventsFilter picks events.
type EventsFilter struct {
	// Search is matched, in any case, within the device's name and the message. Device and Type are matched whole.
	Search, Device, Type string
	Range                Range
	Page                 int
}

// ParseEventsFilter reads q, device, type, the range and page.
func ParseEventsFilter(q url.Values) (EventsFilter, error) {
	p := parser{q: q}
	r, err := ParseRange(q, EventsRange)
	f := EventsFilter{Search: p.text("q"), Device: p.text("device"), Type: p.text("type"), Range: r, Page: p.page()}
	return f, cmp.Or(err, p.err)
}

// Path returns the page's URL.
func (f EventsFilter) Path() string {
	return path("/events", f.Range.addTo(url.Values{"q": {f.Search}, "device": {f.Device}, "type": {f.Type}}, EventsRange), f.Page)
}

// AvailabilityFilter picks and groups devices.
type AvailabilityFilter struct {
	// By is a label's key. It is empty for a row for each device.
	By string
	// Labels are as in [FleetFilter].
	Labels []string
	Range  Range
	Page   int
}

// ParseAvailabilityFilter reads by, label, the range and page.
func ParseAvailabilityFilter(q url.Values) (AvailabilityFilter, error) {
	p := parser{q: q}
	r, err := ParseRange(q, AvailabilityRange)
	f := AvailabilityFilter{By: p.text("by"), Labels: p.labels(), Range: r, Page: p.page()}
	return f, cmp.Or(err, p.err)
}

// Path returns the page's URL.
func (f AvailabilityFilter) Path() string { return path("/availability", f.query(), f.Page) }

// CSVPath returns the URL of all rows as CSV.
func (f AvailabilityFilter) CSVPath() string { return path("/availability.csv", f.query(), 0) }

func (f AvailabilityFilter) query() url.Values {
	return f.Range.addTo(url.Values{"by": {f.By}, "label": f.Labels}, AvailabilityRange)
}

// JoiningFilter picks a page of the certificates.
type JoiningFilter struct{ Page int }

// ParseJoiningFilter reads page.
func ParseJoiningFilter(q url.Values) (JoiningFilter, error) {
	f, err := ParseObjectFilter(q)
	return JoiningFilter(f), err
}

// Path returns the page's URL.
func (f JoiningFilter) Path() string { return path("/joining", url.Values{}, f.Page) }

// path leaves out empty parameters, so that each view has one short URL.
func path(base string, q url.Values, page int) string {
	if page > 1 {
		q.Set("page", strconv.Itoa(page))
	}
	for name, values := range q {
		if len(values) == 0 || values[0] == "" {
			delete(q, name)
		}
	}
	if len(q) == 0 {
		return base
	}
	return base + "?" + q.Encode()
}

// parser reads a URL's parameters, and keeps the first error.
type parser struct {
	q   url.Values
	err error
}

const (
	maxTextBytes    = 400
	maxLabelFilters = 16
)

func (p *parser) fail(name, hint string) {
	if p.err == nil {
		p.err = &ParameterError{name, hint}
	}
}

func (p *parser) text(name string) string {
	text := strings.TrimSpace(p.q.Get(name))
	if len(text) > maxTextBytes {
		p.fail(name, fmt.Sprintf("is longer than %d bytes", maxTextBytes))
	}
	return text
}

func oneOf[T ~string](p *parser, name string, choices ...T) T {
	value := T(p.text(name))
	if value != "" && !slices.Contains(choices, value) {
		p.fail(name, fmt.Sprintf("use one of %v, or leave it out", choices))
	}
	return value
}

func (p *parser) labels() (pairs []string) {
	for _, pair := range p.q["label"] {
		switch pair = strings.TrimSpace(pair); {
		case pair == "" || slices.Contains(pairs, pair):
		case strings.Index(pair, "=") < 1 || len(pair) > maxTextBytes || len(pairs) == maxLabelFilters:
			p.fail("label", fmt.Sprintf("write a pair such as site=lyon, at most %d times", maxLabelFilters))
		default:
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

func (p *parser) page() int {
	n, err := strconv.Atoi(cmp.Or(p.text("page"), "1"))
	if err != nil || n < 1 {
		p.fail("page", "write a number from 1")
	}
	return max(n, 1)
}
