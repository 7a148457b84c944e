package rules

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
)

// workerFailed is a condition type of our own, since only Sedna's controller may write its Failed condition.
const workerFailed = "WorkerFailed"

const maxFailedWorkers = 256

func setWorkerFailed(object *unstructured.Unstructured, devices []parsedDevice[kinds.Worker], in Input, out *Outcome) {
	before := map[string][]v1alpha1.FailedWorker{}
	for _, w := range in.Previous.FailedWorkers {
		before[w.Device] = append(before[w.Device], w)
	}
	_, wasFailed := trueCondition(object, workerFailed)
	// If the failed workers were not saved by name, any stale device may have one.
	unlisted := in.Previous.UnlistedFailedWorkers || wasFailed && len(before) == 0
	var failed, silent, stale []string
	var faults []fault
	for _, device := range devices {
		reported, unconfirmed := failedWorkers(device, before[device.name], object.GetGeneration(), in.CutOff)
		out.FailedWorkers = append(append(out.FailedWorkers, reported...), unconfirmed...)
		var failure fault
		for _, r := range device.reports {
			if r.value.Failed {
				failed = append(failed, withDetail(device.name+"/"+r.Source, r.value.Phase))
				failure = cmp.Or(failure, newFault(device.name, v1alpha1.FaultFailed, "worker "+withDetail(r.Source, r.value.Phase)))
			}
		}
		faults = appendFault(faults, cmp.Or(failure, device.missingReport()))
		for _, w := range unconfirmed {
			silent = append(silent, w.Device+"/"+w.Source)
		}
		if device.stale && (unlisted || len(reported)+len(unconfirmed) > 0) {
			stale = append(stale, device.name)
		}
	}
	slices.SortFunc(out.FailedWorkers, compareWorkers)
	out.Faults = listFaults(faults, in)
	out.UnlistedFailedWorkers = unlisted && (len(stale) > 0 || in.CutOff)
	if len(out.FailedWorkers) > maxFailedWorkers {
		out.WorkerFailures = v1alpha1.WorkerFailures{UnlistedFailedWorkers: true}
	}

	c := condition{kind: workerFailed, updateField: "lastHeartbeatTime"}
	switch {
	case len(failed) > 0:
		c.status, c.reason, c.message = true, workerFailed, "These workers say that they failed: "+Enumerate(failed)
	case len(out.FailedWorkers) > 0 || out.UnlistedFailedWorkers || in.CutOff:
		c.unknown, c.reason = true, "WorkerNotHeard"
		c.message = "Workers that failed have not been heard since" + clause("workers", silent) + clause("stale", stale)
	default:
		removeCondition(object, workerFailed)
		return
	}
	setCondition(object, c.withEvidence(in), in.Now)
}

// failedWorkers returns a device's workers that report a failure, and those that failed before and may not have recovered.
func failedWorkers(device parsedDevice[kinds.Worker], before []v1alpha1.FailedWorker, generation int64, cutOff bool) (reported, unconfirmed []v1alpha1.FailedWorker) {
	since := map[string]int64{}
	for _, w := range before {
		since[w.Source] = w.Generation
	}
	for _, r := range device.reports {
		if r.value.Failed {
			reported = append(reported, v1alpha1.FailedWorker{Device: device.name, Source: r.Source, Generation: cmp.Or(since[r.Source], generation)})
			delete(since, r.Source)
		}
	}
	for _, source := range slices.Sorted(maps.Keys(since)) {
		if cutOff || mayStillFail(device, source, since[source] < generation) {
			unconfirmed = append(unconfirmed, v1alpha1.FailedWorker{Device: device.name, Source: source, Generation: since[source]})
		}
	}
	return reported, unconfirmed
}

// mayStillFail reports whether a failed worker is silent, and neither withdrawn
// nor replaced. Sedna replaces a service's workers, under new names, when it is edited.
func mayStillFail(device parsedDevice[kinds.Worker], source string, edited bool) bool {
	replaced := edited && len(device.reports) > 0
	return device.stale || slices.Contains(device.missing, source) && !replaced
}
