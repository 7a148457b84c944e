package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/show"
)

// jobResult returns a Job's state on one device, by the bridge's rule: failed if any source has failed, and complete once all sources are.
func jobResult(sources []v1alpha1.SourceCheckpoint, required []string) (State, string) {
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
