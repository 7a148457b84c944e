package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/outvane/outvane/api/v1alpha1"
)

// Filter is one FIELD=PATTERN or FIELD!=PATTERN.
type Filter struct {
	field   field
	pattern *regexp.Regexp
	negated bool
}

// ParseFilter reads a filter. In its pattern * stands for any text, and letter case does not count.
func ParseFilter(text string) (f Filter, err error) {
	name, pattern, found := strings.Cut(text, "=")
	if pattern = strings.TrimSpace(strings.TrimPrefix(pattern, "=")); !found || pattern == "" {
		return f, fmt.Errorf("%.80q is no filter: write FIELD=PATTERN or FIELD!=PATTERN, as in 'kernel=5.15.*'", text)
	}
	name, f.negated = strings.CutSuffix(name, "!")
	if f.field, err = findField(name); err != nil {
		return f, err
	}
	f.pattern, err = regexp.Compile("(?is)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
	return f, err
}

// Select returns the devices that match. Unknown names the devices that might match, but have not reported a field that a filter tests.
func Select(devices []*Device, selector labels.Selector, filters []Filter) (matching []*Device, unknown []string) {
	for _, d := range devices {
		set := labels.Set{}
		for key, value := range d.Labels {
			set[key], set[v1alpha1.DeviceLabelPrefix+key] = value, value
		}
		matches, certain := selector.Matches(set), true
		for _, f := range filters {
			values := f.field.values(d)
			certain = certain && len(values) > 0
			matches = matches && (len(values) == 0 || slices.ContainsFunc(values, f.pattern.MatchString) != f.negated)
		}
		if matches && certain {
			matching = append(matching, d)
		} else if matches {
			unknown = append(unknown, d.Name)
		}
	}
	return matching, unknown
}

// CheckSelector catches a field that is given as a label, which would answer "no device" for the wrong reason.
func CheckSelector(devices []*Device, selector labels.Selector) error {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		isLabel := slices.ContainsFunc(devices, func(d *Device) bool { _, has := d.Labels[r.Key()]; return has })
		if _, err := findField(r.Key()); err == nil && !isLabel {
			return fmt.Errorf("no device has the label %s: for the field of that name, use --where", r.Key())
		}
	}
	return nil
}
