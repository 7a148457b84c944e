package kinds

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"

	"github.com/outvane/outvane/topics"
)

// Indicators has the entries of businessIndicator, systemIndicator and
// extendedIndicator, in that order, by name. Each entry encodes to JSON.
type Indicators [3]map[string]any

type businessReading struct {
	Name    string   `json:"name"`
	Current *float64 `json:"current"`
}

// levelIndicator is an entry of businessIndicator or systemIndicator. Katalyst reads its numbers as float32.
type levelIndicator struct {
	Name       string `json:"name"`
	Indicators []struct {
		Level string   `json:"indicatorLevel"`
		Value *float32 `json:"value"`
	} `json:"indicators,omitempty"`
}

type extendedIndicator struct {
	Name            string   `json:"name"`
	BaselinePercent *int32   `json:"baselinePercent,omitempty"`
	Indicators      freeForm `json:"indicators,omitempty"`
}

// freeForm is any JSON object that the API server can read. Whole numbers keep all their digits.
type freeForm map[string]any

func (f *freeForm) UnmarshalJSON(raw []byte) error {
	if err := json.Unmarshal(raw, new(map[string]any)); err != nil {
		return err // such as a number that is too large
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(f))
}

func checkProfile(r topics.ReportBody) error {
	return cmp.Or(errorOf(ParseBusinessStatus)(r), errorOf(ParseIndicators)(r))
}

// ParseBusinessStatus returns the readings in a report about a
// ServiceProfileDescriptor. Where a name comes twice, the last one counts.
func ParseBusinessStatus(r topics.ReportBody) (map[string]float64, error) {
	var status struct {
		BusinessStatus []businessReading `json:"businessStatus"`
	}
	if err := decode("status", r.Status, &status); err != nil {
		return nil, err
	}
	current := map[string]float64{}
	for i, reading := range status.BusinessStatus {
		if reading.Current == nil {
			continue
		}
		if math.IsInf(float64(float32(*reading.Current)), 0) {
			return nil, fmt.Errorf("status.businessStatus[%d].current: found %v: use a number that fits 32 bits", i, *reading.Current)
		}
		current[reading.Name] = *reading.Current
	}
	return current, checkNames("status.businessStatus", current)
}

// ParseIndicators returns the indicators in a report about a ServiceProfileDescriptor.
func ParseIndicators(r topics.ReportBody) (lists Indicators, err error) {
	var reported struct {
		Business []levelIndicator    `json:"businessIndicator"`
		System   []levelIndicator    `json:"systemIndicator"`
		Extended []extendedIndicator `json:"extendedIndicator"`
	}
	if err := decode("indicators", r.Indicators, &reported); err != nil {
		return lists, err
	}
	var errs [len(lists)]error
	lists[0], errs[0] = byName("indicators.businessIndicator", reported.Business)
	lists[1], errs[1] = byName("indicators.systemIndicator", reported.System)
	lists[2], errs[2] = byName("indicators.extendedIndicator", reported.Extended)
	return lists, cmp.Or(errs[:]...)
}

type indicator interface {
	// check returns the indicator's name, and why the API server would refuse the rest.
	check() (name string, err error)
}

func byName[T indicator](field string, list []T) (map[string]any, error) {
	entries := map[string]any{}
	for i, entry := range list {
		name, err := entry.check()
		if err != nil {
			return nil, fmt.Errorf("%s[%d].%w", field, i, err)
		}
		entries[name] = entry
	}
	return entries, checkNames(field, entries)
}

func (l levelIndicator) check() (string, error) {
	for i, level := range l.Indicators {
		if level.Level == "" || level.Value == nil {
			return "", fmt.Errorf("indicators[%d]: found only a part: give both indicatorLevel and value", i)
		}
	}
	return l.Name, nil
}

func (e extendedIndicator) check() (string, error) {
	if p := e.BaselinePercent; p != nil && (*p < 0 || *p > 100) {
		return "", fmt.Errorf("baselinePercent: found %d: use 0 to 100", *p)
	}
	return e.Name, nil
}
