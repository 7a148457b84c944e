package rules

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

var (
	// Another writer's reading becomes ours once we overwrite it, so that it is removed when no device reports it any more.
	businessStatus = sharedList{section: "status", field: "businessStatus", key: "name", maxBytes: maxListBytes, adopts: true}
	// The spec travels back to the devices, so all of it must fit in one message.
	indicatorLists = [len(kinds.Indicators{})]sharedList{
		{section: "spec", field: "businessIndicator", key: "name", maxBytes: 32 << 10},
		{section: "spec", field: "systemIndicator", key: "name", maxBytes: 32 << 10},
		{section: "spec", field: "extendedIndicator", key: "name", maxBytes: 32 << 10},
	}
)

func init() { register("serviceprofiledescriptor.workload.katalyst.kubewharf.io", profileRule) }

func profileRule(Options) Rule { return Rule{Apply: applyProfile, Clear: clearProfile} }

// profile is one report.
type profile struct {
	current    map[string]float64
	indicators kinds.Indicators
}

// applyProfile ignores generations. Its own write to the spec raises the generation, which would otherwise start a loop.
func applyProfile(object *unstructured.Unstructured, in Input) (out Outcome) {
	writeSpec := switchedOn(object, &out, v1alpha1.WriteIndicatorsAnnotation, false)
	devices := readFresh(in, &out, func(r topics.ReportBody) (p profile, err error) {
		if p.current, err = kinds.ParseBusinessStatus(r); err == nil && writeSpec {
			p.indicators, err = kinds.ParseIndicators(r)
		}
		return p, err
	})
	out.Faults = listFaults(missingReports(devices), in)
	businessStatus.upsert(object, meanOverDevices(devices), in.Previous.OwnedEntries, false, &out)

	// Indicators are targets, not readings: they must not leave the spec each time that a link breaks.
	keep := writeSpec && anyStale(in)
	for i, list := range indicatorLists {
		entries := map[string]any{}
		for _, device := range devices {
			for _, r := range device.reports {
				for name, entry := range r.value.indicators[i] {
					if entries[name] == nil {
						entries[name] = asStored(entry)
					}
				}
			}
		}
		list.upsert(object, entries, in.Previous.OwnedEntries, keep, &out)
	}
	slices.Sort(out.OwnedEntries)
	return out
}

// meanOverDevices gives each device the same weight, however many sources it has.
func meanOverDevices(devices []parsedDevice[profile]) map[string]any {
	deviceMeans := map[string][]float64{}
	for _, device := range devices {
		own := map[string][]float64{}
		for _, r := range device.reports {
			for name, value := range r.value.current {
				own[name] = append(own[name], value)
			}
		}
		for name, values := range own {
			deviceMeans[name] = append(deviceMeans[name], mean(values))
		}
	}
	entries := map[string]any{}
	for name, values := range deviceMeans {
		entries[name] = map[string]any{"name": name, "current": float32(mean(values))}
	}
	return entries
}

func clearProfile(object *unstructured.Unstructured, owned []string) {
	for _, list := range append(indicatorLists[:], businessStatus) {
		list.upsert(object, nil, owned, false, &Outcome{})
	}
}
