package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/internal/kinds"
)

// workerFailed is a type of our own. Sedna's Failed is its controller's to write.
const workerFailed = "WorkerFailed"

// [Outcome.Written] has failed/DEVICE/SOURCE/GENERATION for each failed worker,
// so that its silence is not taken for recovery.
const (
	// anyFailed stands for workers that are too many to name.
	anyFailed      = "failed/*"
	maxFailedNamed = 256
)

// failures has, by device and source, the generation of the service at which a worker failed.
type failures map[string]map[string]int64

func (f failures) add(device, source string, generation int64) {
	if f[device] == nil {
		f[device] = map[string]int64{}
	}
	f[device][source] = generation
}

func readFailures(written []string) failures {
	f := failures{}
	for _, record := range written {
		if parts := strings.Split(record, "/"); len(parts) == 4 && parts[0] == "failed" {
			generation, _ := strconv.ParseInt(parts[3], 10, 64) // records wrote it
			f.add(parts[1], parts[2], generation)
		}
	}
	return f
}

func (f failures) records() (written []string) {
	for device, sources := range f {
		for source, generation := range sources {
			written = append(written, fmt.Sprintf("failed/%s/%s/%d", device, source, generation))
		}
	}
	return written
}

func setWorkerFailed(object *unstructured.Unstructured, devices []heard[kinds.Worker], in Input, out *Outcome) {
	before, now, generation := readFailures(in.Written), failures{}, object.GetGeneration()
	_, wasFailed := trueCondition(object, workerFailed)
	// While the workers have no names, any stale device may be theirs.
	unnamed := slices.Contains(in.Written, anyFailed) || wasFailed && len(before) == 0
	var failed, unheard, stale []string
	for _, device := range devices {
		for _, r := range device.reports {
			if r.value.Failed {
				failed = append(failed, quoting(device.name+"/"+r.Source, r.value.Phase))
				now.add(device.name, r.Source, cmp.Or(before[device.name][r.Source], generation))
			}
		}
		for _, source := range slices.Sorted(maps.Keys(before[device.name])) {
			if since := before[device.name][source]; in.CutOff || mayStillFail(device, source, since < generation) {
				unheard = append(unheard, device.name+"/"+source)
				now.add(device.name, source, since)
			}
		}
		if device.stale && (unnamed || now[device.name] != nil) {
			stale = append(stale, device.name)
		}
	}
	records := now.records()
	if len(records) > maxFailedNamed {
		records = []string{anyFailed}
	} else if unnamed && (len(stale) > 0 || in.CutOff) {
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

// mayStillFail reports whether a failed worker is unheard, and neither withdrawn
// nor replaced. Sedna replaces a service's workers, under new names, when it is edited.
func mayStillFail(device heard[kinds.Worker], source string, edited bool) bool {
	replaced := edited && len(device.reports) > 0
	return device.stale || slices.Contains(device.missing, source) && !replaced
}
