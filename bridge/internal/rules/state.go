package rules

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
)

// State is what a rule works out besides the status. It is saved in the object's EdgeReport.
type State struct {
	// OwnedEntries names, sorted, the entries that the rule put in lists that it shares with other writers.
	OwnedEntries []string
	// Faults are the devices at fault. Our own kinds have them in their status instead.
	Faults v1alpha1.DeviceFaults
	v1alpha1.WorkerFailures
}

// Union returns the entries and the failed workers that either state has.
func (s State) Union(other State) (both State) {
	both.OwnedEntries = sets.List(sets.New(s.OwnedEntries...).Insert(other.OwnedEntries...))
	both.UnlistedFailedWorkers = s.UnlistedFailedWorkers || other.UnlistedFailedWorkers
	both.FailedWorkers = sets.New(s.FailedWorkers...).Insert(other.FailedWorkers...).UnsortedList()
	slices.SortFunc(both.FailedWorkers, compareWorkers)
	return both
}

func compareWorkers(a, b v1alpha1.FailedWorker) int {
	return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Generation, b.Generation))
}
