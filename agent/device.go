package agent

import (
	"net/http"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/outvane/outvane/agent/internal/localapi"
	"github.com/outvane/outvane/agent/internal/sampler"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// api serves the local API with the limits in force.
type api struct {
	device  *device
	limits  localapi.Options
	handler atomic.Pointer[http.Handler]
}

func (a *api) setLimits(limits localapi.Options) {
	if limits != a.limits {
		a.limits = limits
		a.handler.Store(new(localapi.Handler(a.device, limits)))
	}
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) { (*a.handler.Load()).ServeHTTP(w, r) }

// device implements [localapi.Device]. Embedding the uplink would link a wrapper for most of its methods.
type device struct {
	*sampler.Resources
	uplink *uplink.Uplink
}

func (d *device) Report(object topics.ObjectRef, source string, edit func(topics.ReportBody) topics.ReportBody) error {
	return d.uplink.Report(object, source, edit)
}

func (d *device) EachReported(visit func(topics.ObjectRef)) { d.uplink.EachReported(visit) }

func (d *device) Patch(object topics.ObjectRef, source string, metrics []string, merge func(topics.ReportBody) (topics.ReportBody, error)) error {
	return d.uplink.Patch(object, source, metrics, merge)
}

func (d *device) ReportOf(object topics.ObjectRef, source string) (topics.ReportBody, bool, error) {
	return d.uplink.ReportOf(object, source)
}

func (d *device) Withdraw(object topics.ObjectRef, source string) error {
	return d.uplink.Withdraw(object, source)
}

// Assignments leaves out EdgeConfigs, which are the agent's own and can hold secrets.
func (d *device) Assignments() ([]topics.Assignment, <-chan struct{}) {
	all, changed := d.uplink.Assignments()
	isConfig := func(a topics.Assignment) bool { return a.Object.Kind == kinds.EdgeConfigName }
	if slices.ContainsFunc(all, isConfig) {
		all = slices.DeleteFunc(slices.Clone(all), isConfig)
	}
	return all, changed
}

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
