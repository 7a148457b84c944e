package agent

import (
	"runtime"

	"github.com/outvane/outvane/agent/internal/sampler"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// device implements [localapi.Device]. Embedding the uplink would link a wrapper for most of its methods.
type device struct {
	*sampler.Resources
	uplink *uplink.Uplink
}

func (d *device) Report(object topics.ObjectRef, source string, edit func(topics.ReportBody) topics.ReportBody) error {
	return d.uplink.Report(object, source, edit)
}

func (d *device) Patch(object topics.ObjectRef, source string, metrics []string, merge func(topics.ReportBody) (topics.ReportBody, error)) error {
	return d.uplink.Patch(object, source, metrics, merge)
}

func (d *device) ReportOf(object topics.ObjectRef, source string) (topics.ReportBody, bool, error) {
	return d.uplink.ReportOf(object, source)
}

func (d *device) Withdraw(object topics.ObjectRef, source string) error {
	return d.uplink.Withdraw(object, source)
}

func (d *device) Assignments() ([]topics.Assignment, <-chan struct{}) { return d.uplink.Assignments() }

func (d *device) Fetched(source string, objects ...topics.Assignment) <-chan struct{} {
	return d.uplink.Fetched(source, objects...)
}

func (d *device) Loaded() bool { return d.uplink.Loaded() }

func (d *device) FetchedPredecessor(object topics.ObjectRef, source string) bool {
	return d.uplink.FetchedPredecessor(object, source)
}

func (d *device) Waiting(source string, object topics.ObjectRef) func() {
	return d.uplink.Waiting(source, object)
}

func (d *device) Status() uplink.Status {
	status := d.uplink.Status()
	status.Goroutines = runtime.NumGoroutine()
	return status
}
