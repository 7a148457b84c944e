package rules

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
)

// This file turns what the first release stored into a [State], which is then saved.

// migrateJobFailures reads the failed devices from a Job's message, which was the
// only place where the first release kept them. Any other text gives none.
func migrateJobFailures(message string) v1alpha1.DeviceFaults {
	var count int32
	if _, err := fmt.Sscanf(message, "Failed on %d of the devices: ", &count); err != nil {
		return v1alpha1.DeviceFaults{}
	}
	_, rest, _ := strings.Cut(message, ": ")
	list, quote, _ := strings.Cut(rest, "; ")
	list, _, _ = strings.Cut(list, " and ")
	quoted, cause, _ := strings.Cut(quote, " says: ")
	names := strings.Split(list, ", ")
	if quoted != "" && !slices.Contains(names, quoted) {
		names = append(names, quoted)
	}
	var faults []fault
	for _, name := range names {
		f := newFault(oneLine(name), v1alpha1.FaultFailed, "")
		if name == quoted {
			f.Message = oneLine(cause)
		}
		faults = append(faults, f)
	}
	failures := v1alpha1.ListFaults(faults)
	failures.MoreAtFault += max(0, count-int32(len(faults)))
	return failures
}

// migrateOwnedMetrics expands the owned entry "metrics", which stood for a Sedna service's whole list, into one entry for each metric.
func migrateOwnedMetrics(object *unstructured.Unstructured, owned []string) []string {
	if !slices.Contains(owned, "metrics") {
		return owned
	}
	var all []string
	for _, entry := range get[[]any](object, "status", "metrics") {
		all = append(all, "metrics/"+stringField(entry, "key"))
	}
	return all
}
