package inspect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// Standing is where a device stands towards an object. The worst is the least.
type Standing int

const (
	failed    Standing = iota // its Job failed
	unseen                    // it has never spoken to the bridge
	stale                     // what it says of "now" does not count
	elsewhere                 // it is named, but in another fleet
	notReady                  // it is live, and not Ready
	waiting                   // it is live, and its Job has not ended
	live
	complete // its Job is done, whatever has become of the device
)

func (s Standing) String() string {
	return [...]string{"Failed", "Unseen", "Stale", "OtherFleet", "NotReady", "Waiting", "Live", "Complete"}[s]
}

// Verdict is one device's standing, and the evidence, which may hold the device's own words.
type Verdict struct {
	Device   string
	Standing Standing
	Evidence string
}

type judge struct {
	fleet       string
	job         bool
	checkpoints map[string][]v1alpha1.SourceCheckpoint
}

// verdict takes a nil device for one that has no EdgeDevice.
func (j judge) verdict(name string, device *v1alpha1.EdgeDevice) Verdict {
	standing, evidence := j.liveness(device)
	if standing == elsewhere {
		return Verdict{name, standing, evidence}
	}
	saved := j.checkpoints[name]
	if !j.job {
		return Verdict{name, standing, show.Join("; ", evidence, counters(saved))}
	}
	end, result := jobResult(saved)
	if end != waiting {
		return Verdict{name, end, result}
	}
	return Verdict{name, min(standing, waiting), show.Join("; ", evidence, result)}
}

func (j judge) liveness(device *v1alpha1.EdgeDevice) (Standing, string) {
	if device == nil {
		return unseen, "no EdgeDevice has this name"
	}
	if fleet := fleetOf(device); fleet != j.fleet {
		return elsewhere, "left out, because it is in the fleet " + fleet
	}
	switch ready := meta.FindStatusCondition(device.Status.Conditions, topics.Ready); {
	case ready == nil:
		return unseen, "its EdgeDevice has no status yet"
	case ready.Status == metav1.ConditionUnknown || ready.Reason == v1alpha1.ReasonAgentStopped:
		return stale, ready.Reason + lasting(*ready)
	case ready.Status == metav1.ConditionFalse:
		return notReady, cmp.Or(ready.Message, ready.Reason)
	}
	return live, device.Status.Problems
}

// jobResult follows the bridge: one source's failure fails the device, and it completes when all have.
func jobResult(sources []v1alpha1.SourceCheckpoint) (Standing, string) {
	var active, succeeded float64
	completed := 0
	for _, source := range sources {
		var status struct {
			Active, Succeeded float64
			// A checkpoint keeps only the condition that ends the Job.
			Conditions []struct{ Type, Reason, Message string }
		}
		if source.Status == nil || json.Unmarshal(source.Status.Raw, &status) != nil {
			continue
		}
		active, succeeded = active+status.Active, succeeded+status.Succeeded
		for _, end := range status.Conditions {
			if end.Type == "Failed" {
				return failed, show.Join(": ", end.Reason, end.Message)
			}
			completed++
		}
	}
	switch {
	case len(sources) == 0:
		return waiting, "no report yet"
	case completed == len(sources):
		return complete, fmt.Sprintf("%.0f succeeded", succeeded)
	}
	return waiting, fmt.Sprintf("last said %.0f active, %.0f succeeded", active, succeeded)
}

func counters(sources []v1alpha1.SourceCheckpoint) string {
	totals := map[string]float64{}
	for _, source := range sources {
		for name, value := range source.Counters {
			totals[name] += value
		}
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		words = append(words, name+"="+strconv.FormatFloat(totals[name], 'g', 15, 64))
	}
	return strings.Join(words, " ")
}

func tally(verdicts []Verdict) string {
	var counts [complete + 1]int
	for _, v := range verdicts {
		counts[v.Standing]++
	}
	var words []string
	for standing, n := range counts {
		if n > 0 {
			words = append(words, fmt.Sprintf("%d %s", n, Standing(standing)))
		}
	}
	return cmp.Or(strings.Join(words, ", "), "none")
}
