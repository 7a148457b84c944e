package objects

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/topics"
)

// jobStage says whether a Job's devices can still change. Other kinds are never past notStarted.
type jobStage int

const (
	notStarted   jobStage = iota
	maybeStarted          // some device has yet to say whether it has a report
	started
)

// jobStage finds whether any device has reported on a Job, which was first assigned at created.
// mayHaveStarted are the devices that may hold a report that the bridge lacks.
func (c *Controller) jobStage(ref topics.ObjectRef, a *assignment, devices sets.Set[string], created time.Time) (stage jobStage, mayHaveStarted sets.Set[string]) {
	startTime, _, _ := unstructured.NestedString(a.object.Object, "status", "startTime")
	if startTime != "" && !rules.JobTimed(a.object) || rules.Finished(a.object) {
		return started, nil
	}
	uid, mayHaveStarted := a.object.GetUID(), sets.New[string]()
	for name := range devices {
		reported := c.o.Fleet.DeviceReports(name, ref, string(uid))
		if len(reported.Reports) > 0 || c.reports.get(ref, reportKey{uid, name}) != nil {
			return started, nil
		}
		if !reported.Settled {
			stage = maybeStarted
		}
		if _, known := c.o.Fleet.Device(name); known && !reported.Complete && c.mayReturnWith(name, created) {
			mayHaveStarted.Insert(name)
		}
	}
	return stage, mayHaveStarted
}

// checkpointed returns the devices that have reported on an object and are not retired.
// For a Job begun under the first release, nothing else says that they were given it.
func (c *Controller) checkpointed(ref topics.ObjectRef, uid types.UID) sets.Set[string] {
	devices := sets.New[string]()
	for key := range c.reports.about(ref) {
		if key.uid == uid && key.device != "" && c.o.Devices.Get(key.device) != nil {
			devices.Insert(key.device)
		}
	}
	return devices
}
