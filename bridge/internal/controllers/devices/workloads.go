package devices

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/topics"
)

func workloadFaults(faults []topics.WorkloadFault) (all []v1alpha1.WorkloadFault) {
	for _, f := range faults {
		all = append(all, v1alpha1.WorkloadFault{
			Kind: kube.Sanitize(string(f.Kind)), Name: kube.Sanitize(f.Name), State: kube.Sanitize(f.State),
			Since: deviceTime(f.Since), Restarts: f.Restarts, LastRestart: deviceTime(f.LastRestart),
			ExitCode: f.ExitCode, Cause: kube.Sanitize(f.Cause), Ended: deviceTime(f.Ended), EndState: kube.Sanitize(f.EndState),
		})
	}
	return all
}

// deviceTime keeps the time of a clock that was never set, since one that is absent means something else.
func deviceTime(t time.Time) *metav1.Time {
	if t = t.UTC(); t.Year() < 1900 || t.Year() > 9999 {
		return nil
	}
	return new(metav1.NewTime(t).Rfc3339Copy())
}

// withEvidence adds to an Event's message the top processes, and as many of the log's last lines as fit.
func withEvidence(message string, e topics.Event) string {
	if len(e.Processes) > 0 {
		message += ". Top processes: " + topics.DescribeProcesses(e.Processes)
	}
	const heading, separator = ". Its log: ", " | "
	first, size := len(e.Log), len(message)+len(heading)
	for i, line := range slices.Backward(e.Log) {
		if size += len(line) + len(separator); size > topics.MaxTextBytes {
			break
		}
		first = i
	}
	if first < len(e.Log) {
		message += heading + strings.Join(e.Log[first:], separator)
	}
	return message
}
