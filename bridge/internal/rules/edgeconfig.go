package rules

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/rollout"
	"github.com/outvane/outvane/internal/kinds"
)

// These bound status.pinned, whose keys are the devices' own text.
const (
	maxPinnedSettings = 100
	maxPinnedDevices  = 10
)

func init() { register(kinds.EdgeConfigName, edgeConfigRule) }

func edgeConfigRule(Options) Rule {
	return Rule{Apply: applyEdgeConfig, Clear: clearEdgeConfig, Health: edgeConfigHealth, ApplyWithoutReports: true}
}

// agentReports parses the agents' own reports on an EdgeConfig, and ignores those of other programs.
func agentReports(in Input, out *Outcome) []parsedDevice[kinds.ConfigStatus] {
	in.Devices = slices.Clone(in.Devices)
	for i, d := range in.Devices {
		in.Devices[i].Reports = slices.DeleteFunc(slices.Clone(d.Reports), func(r Report) bool { return r.Source != kinds.AgentSource })
	}
	return readFresh(in, out, kinds.ParseEdgeConfig)
}

func edgeConfigHealth(device Device, generation int64) (h rollout.Health) {
	d := agentReports(Input{Devices: []Device{device}}, &Outcome{})[0]
	if !d.upToDate(generation) {
		return rollout.Health{Message: cmp.Or(d.missingReport(), d.oldGeneration()).Message}
	}
	status := d.reports[0].value
	switch h.Message = oneLine(status.Message); {
	case status.Phase == kinds.PhaseFailed && status.Reverted:
		h.Failure = v1alpha1.FaultReverted
	case status.Phase == kinds.PhaseFailed:
		h.Failure = v1alpha1.FaultFailed
	case status.Phase == kinds.PhaseReady:
		h.Healthy = true
	default:
		h.Message = cmp.Or(h.Message, "trying the settings")
	}
	return h
}

func applyEdgeConfig(object *unstructured.Unstructured, in Input) (out Outcome) {
	set(object, object.GetGeneration(), "status", "observedGeneration")
	if !in.Verified.IsZero() {
		set(object, timestamp(in.Verified), "status", "lastVerifiedTime")
	}
	setList(object, pinnedSettings(agentReports(in, &out)), "status", "pinned")
	applyRollout(object, in, "No device matches spec.selector")
	return out
}

func pinnedSettings(devices []parsedDevice[kinds.ConfigStatus]) (pinned []v1alpha1.PinnedSetting) {
	names := map[string][]string{}
	for _, d := range devices {
		for _, r := range d.reports {
			for _, key := range r.value.Pinned {
				if key = oneLine(key); key != "" && !slices.Contains(names[key][max(len(names[key])-1, 0):], d.name) {
					names[key] = append(names[key], d.name)
				}
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(names)) {
		on := names[key]
		pinned = append(pinned, v1alpha1.PinnedSetting{Setting: key, Count: int32(len(on)), Devices: on[:min(len(on), maxPinnedDevices)]})
	}
	// Most widely pinned first, so that keys which one device makes up cannot crowd those out.
	slices.SortStableFunc(pinned, func(a, b v1alpha1.PinnedSetting) int { return cmp.Compare(b.Count, a.Count) })
	return pinned[:min(len(pinned), maxPinnedSettings)]
}

func clearEdgeConfig(object *unstructured.Unstructured, _ []string) {
	for _, field := range []string{"rollout", "pinned", "devicesAtFault", "moreAtFault", "lastVerifiedTime"} {
		remove(object, "status", field)
	}
	set(object, -1, "status", "observedGeneration") // the CRD's default
	removeCondition(object, "Ready")
	removeCondition(object, stalled)
}
