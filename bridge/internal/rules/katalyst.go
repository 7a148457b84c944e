package rules

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

var (
	// A reading that we overwrite becomes ours, so that it goes when it is no longer true.
	businessStatus = sharedList{section: "status", field: "businessStatus", maxBytes: maxListBytes, adopts: true}
	// The spec travels back to the devices, so all of it must fit in one message.
	indicatorLists = [...]sharedList{
		{section: "spec", field: "businessIndicator", maxBytes: 32 << 10},
		{section: "spec", field: "systemIndicator", maxBytes: 32 << 10},
		{section: "spec", field: "extendedIndicator", maxBytes: 32 << 10},
	}
)

func serviceProfileDescriptor() Rule {
	return Rule{
		Kind:  schema.GroupVersionKind{Group: "workload.katalyst.kubewharf.io", Version: "v1alpha1", Kind: "ServiceProfileDescriptor"},
		Apply: applyProfile,
		Clear: clearProfile,
	}
}

// profile is one report. Where a list has a name twice, the last one counts.
type profile struct {
	current    map[string]float64
	indicators [len(indicatorLists)]map[string]any
}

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

// freeForm is any JSON object, read as the API server reads it: whole numbers keep all their digits.
type freeForm map[string]any

func (f *freeForm) UnmarshalJSON(raw []byte) error {
	return utiljson.Unmarshal(raw, (*map[string]any)(f))
}

// applyProfile never looks at a generation, so the one that its own spec write adds starts no loop.
func applyProfile(object *unstructured.Unstructured, in Input) (out Outcome) {
	writeSpec := switchedOn(object, &out, writeIndicatorsAnnotation, false)
	devices := readFresh(in, &out, func(r Report) (p profile, err error) {
		if p.current, err = parseBusinessStatus(r.Status); err == nil && writeSpec {
			p.indicators, err = parseIndicators(r.Indicators)
		}
		return p, err
	})
	businessStatus.upsert(object, meanOverDevices(devices), in.Written, false, &out)

	// Indicators are targets, not readings: they must not leave the spec each time that a link breaks.
	hold := writeSpec && anyStale(in)
	for i, list := range indicatorLists {
		entries := map[string]any{}
		for _, device := range devices {
			for _, r := range device.reports {
				for name, entry := range r.value.indicators[i] {
					if entries[name] == nil {
						entries[name] = entry
					}
				}
			}
		}
		list.upsert(object, entries, in.Written, hold, &out)
	}
	slices.Sort(out.Written)
	return out
}

// meanOverDevices gives each device one vote, however many sources it has.
func meanOverDevices(devices []heard[profile]) map[string]any {
	votes := map[string][]float64{}
	for _, device := range devices {
		own := map[string][]float64{}
		for _, r := range device.reports {
			for name, value := range r.value.current {
				own[name] = append(own[name], value)
			}
		}
		for name, values := range own {
			votes[name] = append(votes[name], mean(values))
		}
	}
	entries := map[string]any{}
	for name, values := range votes {
		entries[name] = map[string]any{"name": name, "current": float32(mean(values))}
	}
	return entries
}

func parseBusinessStatus(raw []byte) (map[string]float64, error) {
	var status struct {
		BusinessStatus []businessReading `json:"businessStatus"`
	}
	if err := decode("status", raw, &status); err != nil {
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

func parseIndicators(raw []byte) (lists [len(indicatorLists)]map[string]any, err error) {
	var reported struct {
		Business []levelIndicator    `json:"businessIndicator"`
		System   []levelIndicator    `json:"systemIndicator"`
		Extended []extendedIndicator `json:"extendedIndicator"`
	}
	if err := decode("indicators", raw, &reported); err != nil {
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

func clearProfile(object *unstructured.Unstructured, written []string) {
	for _, list := range append(indicatorLists[:], businessStatus) {
		list.upsert(object, nil, written, false, &Outcome{})
	}
}
