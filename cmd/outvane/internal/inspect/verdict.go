package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/cmd/outvane/internal/show"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/topics"
)

// Standing is where a device stands towards an object. The worst is the least.
type Standing int

const (
	failed    Standing = iota // it reports a failure
	unseen                    // it has never spoken to the bridge
	stale                     // what it says of "now" does not count
	elsewhere                 // it is named, but in another fleet
	notReady                  // it is live, and not Ready
	waiting                   // it is live, and the status waits for its report
	live                      // the cluster proves no more than that
	ready                     // it reports that all is well
	complete                  // its Job is done, whatever has become of the device
)

func (s Standing) String() string {
	return [...]string{"Failed", "Unseen", "Stale", "OtherFleet", "NotReady", "Waiting", "Live", "Ready", "Complete"}[s]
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
	current     bool     // the status is recent, and of this generation
	sources     []string // that a Job waits for on each device
	checkpoints map[string][]v1alpha1.SourceCheckpoint
	roll        roll
}

// verdicts judges every device that the object names or selects, and puts the worst first.
func (j judge) verdicts(place placement.Placement, all []v1alpha1.EdgeDevice, conditions []metav1.Condition) (verdicts []Verdict) {
	wanted := map[string]*v1alpha1.EdgeDevice{}
	for name := range place.Names {
		wanted[name] = nil
	}
	for i, d := range all {
		if place.Names.Has(d.Name) || placement.FleetOf(&d) == j.fleet && place.Wants(d.Name, &d) {
			wanted[d.Name] = &all[i]
		}
	}
	assigned := sets.New[string]()
	for name, d := range wanted {
		if d == nil || placement.FleetOf(d) == j.fleet {
			assigned.Insert(name)
		}
	}
	for _, condition := range conditions {
		if r, ok := readRoll(condition.Message, assigned); ok {
			j.roll = r
		}
	}
	for name, d := range wanted {
		verdicts = append(verdicts, j.verdict(name, d))
	}
	slices.SortFunc(verdicts, func(a, b Verdict) int {
		return cmp.Or(cmp.Compare(a.Standing, b.Standing), strings.Compare(a.Device, b.Device))
	})
	return verdicts
}

// verdict takes a nil device for one that has no EdgeDevice.
func (j judge) verdict(name string, device *v1alpha1.EdgeDevice) Verdict {
	standing, evidence := j.liveness(device)
	if standing == elsewhere {
		return Verdict{name, standing, evidence}
	}
	saved := j.checkpoints[name]
	if !j.job {
		switch named, isNamed := j.roll.named[name]; {
		case isNamed && standing >= notReady:
			standing, evidence = min(standing, named.Standing), show.Join("; ", evidence, named.Evidence)
		case j.current && j.roll.whole && standing == live:
			standing = ready
		}
		return Verdict{name, standing, show.Join("; ", evidence, counters(saved))}
	}
	end, result := jobResult(saved, j.sources)
	if end != waiting {
		return Verdict{name, end, result}
	}
	return Verdict{name, min(standing, waiting), show.Join("; ", evidence, result)}
}

func (j judge) liveness(device *v1alpha1.EdgeDevice) (Standing, string) {
	if device == nil {
		return unseen, "no EdgeDevice has this name"
	}
	if fleet := placement.FleetOf(device); fleet != j.fleet {
		return elsewhere, "left out, because it is in the fleet " + fleet
	}
	switch c := meta.FindStatusCondition(device.Status.Conditions, topics.Ready); {
	case c == nil:
		return unseen, "its EdgeDevice has no status yet"
	case c.Reason == v1alpha1.ReasonNeverSeen:
		return unseen, "no agent has spoken under this name yet"
	case c.Status == metav1.ConditionUnknown || c.Reason == v1alpha1.ReasonAgentStopped:
		return stale, c.Reason + lasting(*c)
	case c.Status == metav1.ConditionFalse:
		return notReady, cmp.Or(c.Message, c.Reason)
	}
	return live, device.Status.Problems
}

// jobResult follows the bridge: one source's failure fails the device, and it completes when all have.
func jobResult(sources []v1alpha1.SourceCheckpoint, required []string) (Standing, string) {
	var active, succeeded float64
	var reported, completed int
	missing := sets.New(required...)
	for _, source := range sources {
		if source.Status == nil {
			continue
		}
		status, err := kinds.ParseJobStatus(source.Status.Raw)
		if err != nil {
			continue
		}
		missing.Delete(source.Source)
		active, succeeded, reported = active+status.Active, succeeded+status.Succeeded, reported+1
		if status.Ended(kinds.JobFailed) {
			return failed, show.Join(": ", status.Conditions[0].Reason, status.Conditions[0].Message)
		}
		if status.Ended(kinds.JobComplete) {
			completed++
		}
	}
	switch {
	case reported == 0:
		return waiting, "no report yet"
	case len(missing) > 0:
		return waiting, "no report yet from " + strings.Join(sets.List(missing), ", ")
	case completed == reported:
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
