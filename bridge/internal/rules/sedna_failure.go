package rules

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/internal/kinds"
)

// workerFailed is a type of our own. Sedna's Failed is its controller's to write.
const workerFailed = "WorkerFailed"

// [Outcome.Written] names each failed worker, so that its silence is not taken for recovery.
const (
	failedPrefix = "failed/"
	// anyFailed stands for workers that are too many to name, or that nobody named.
	anyFailed      = failedPrefix + "*"
	maxFailedNamed = 256
)

func setWorkerFailed(object *unstructured.Unstructured, devices []heard[kinds.Worker], in Input, out *Outcome) {
	before := failedBefore(object, in.Written)
	var failed, unheard, stale, records []string
	for i, device := range devices {
		for _, r := range device.reports {
			if worker := device.name + "/" + r.Source; r.value.Failed {
				failed, records = append(failed, quoting(worker, r.value.Phase)), append(records, failedPrefix+worker)
			}
		}
		suspects := unheardSources(in.Devices[i], device, before, in.CutOff)
		for _, source := range suspects {
			worker := device.name + "/" + source
			unheard, records = append(unheard, worker), append(records, failedPrefix+worker)
		}
		if device.stale && (len(suspects) > 0 || before["*"] != nil) {
			stale = append(stale, device.name)
		}
	}
	if len(records) > maxFailedNamed {
		records = []string{anyFailed}
	} else if before["*"] != nil && (len(stale) > 0 || in.CutOff) {
		records = append(records, anyFailed)
	}
	out.Written = append(out.Written, records...)

	c := condition{kind: workerFailed, updateField: "lastHeartbeatTime"}
	switch {
	case len(failed) > 0:
		c.status, c.reason, c.message = true, workerFailed, "These workers say that they failed: "+enumerate(failed)
	case len(records) > 0 || in.CutOff:
		c.unknown, c.reason = true, "WorkerNotHeard"
		c.message = "Workers that failed have not been heard since" + clause("workers", unheard) + clause("stale", stale)
	default:
		removeCondition(object, workerFailed)
		return
	}
	setCondition(object, c.asOf(in), in.Now)
}

// failedBefore returns the sources that had failed, by device. The device "*" stands for anyFailed.
func failedBefore(object *unstructured.Unstructured, written []string) map[string]sets.Set[string] {
	before := map[string]sets.Set[string]{}
	for _, record := range written {
		if worker, ok := strings.CutPrefix(record, failedPrefix); ok {
			device, source, _ := strings.Cut(worker, "/")
			before[device] = sets.New(source).Union(before[device])
		}
	}
	if _, wasFailed := trueCondition(object, workerFailed); wasFailed && len(before) == 0 {
		before["*"] = sets.New("")
	}
	return before
}

// unheardSources returns the device's failed sources that have neither spoken nor withdrawn.
func unheardSources(device Device, fresh heard[kinds.Worker], before map[string]sets.Set[string], cutOff bool) []string {
	return slices.DeleteFunc(sets.List(before[device.Name]), func(source string) bool {
		spoke := slices.ContainsFunc(fresh.reports, func(r parsed[kinds.Worker]) bool { return r.Source == source })
		return spoke || !device.Stale && !cutOff && !slices.Contains(fresh.missing, source)
	})
}
