package kinds

import (
	"cmp"

	"github.com/outvane/outvane/topics"
)

// Check says why the bridge would leave out a report about an object of the
// named kind. For a kind with no parser here, inputs are what its rule reads.
func Check(kind string, inputs []topics.RuleInput, report topics.ReportBody) error {
	if err := report.Validate(); err != nil {
		return err
	}
	if k, ok := Find(kind); ok && k.check != nil {
		return k.check(report)
	}
	_, err := ParseInputs(inputs, report)
	return err
}

func errorOf[T any](parse func(topics.ReportBody) (T, error)) func(topics.ReportBody) error {
	return func(r topics.ReportBody) error {
		_, err := parse(r)
		return err
	}
}

func withCounters[T any](parse func(topics.ReportBody) (T, error)) func(topics.ReportBody) error {
	return func(r topics.ReportBody) error { return cmp.Or(errorOf(parse)(r), errorOf(ParseCounters)(r)) }
}

// ParseCounters reads a report's counters apart from the rest: a total must not dip
// because the status beside it is unreadable.
func ParseCounters(r topics.ReportBody) (map[string]float64, error) {
	return r.Counters, checkNames("counters", r.Counters)
}
