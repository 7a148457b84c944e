package objects

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/bridge/internal/controllers/objects/checkpoints"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// planJob recalls a suspended or finished Job from its devices. A program runs each version
// that it is handed, so a device that has completed the Job is sent no later version.
func (c *Controller) planJob(ref topics.ObjectRef, job *unstructured.Unstructured, p *plan) {
	if rules.Finished(job) && rules.JobStopped(job) {
		p.send, p.recalled = nil, p.counted
		return
	}
	unfinished := p.counted
	if wasEdited(job) {
		unfinished = sets.New[string]()
		for name := range p.counted {
			saved := checkpoints.In(c.reports.get(ref, reportKey{job.GetUID(), name}))
			if !rules.JobCompletedOn(job, saved.Reports(c.kinds[ref.Kind].Rule, fleet.DeviceReports{})) {
				unfinished.Insert(name)
			}
		}
	}
	if p.send = p.send.Intersection(unfinished); rules.JobStopped(job) {
		p.send, p.recalled = nil, unfinished
	}
}

// wasEdited reports whether an unfinished Job's spec has been edited. Its plan then depends on which devices have completed it.
func wasEdited(job *unstructured.Unstructured) bool {
	return job.GetGeneration() > 1 && !rules.Finished(job)
}

// setJobClock writes a Job's startTime and Suspended condition, and reports whether it had to.
// It does not wait to hear from the devices, since the Job is sent without waiting too.
func (c *Controller) setJobClock(ctx context.Context, k *kind, job *unstructured.Unstructured, p *plan) (bool, error) {
	if !rules.JobTimed(job) || p.refused {
		return false, nil
	}
	w := c.newWrite(k, job, nil)
	if rules.SetJobClock(w.next, c.o.Fleet.BrokerReachable(), time.Now()); !w.changes() {
		return false, nil
	}
	return true, c.warnIfRefused(job, "the Job's startTime", w.updateObject(ctx, false))
}

// pastDeadline reports whether a Job's deadline has passed, and saved holds every result that could have come by then.
func (c *Controller) pastDeadline(k *kind, job *unstructured.Unstructured, p *plan, saved objectReports) bool {
	deadline := rules.JobDeadline(job)
	if asOf, _ := c.o.Fleet.Verified(); deadline.IsZero() || asOf.Before(deadline) {
		return false
	}
	for name := range p.counted {
		checkpoint := checkpoints.In(saved[reportKey{job.GetUID(), name}])
		if rules.JobCompletedOn(job, checkpoint.Reports(k.Rule, fleet.DeviceReports{})) {
			continue
		}
		if !c.o.Fleet.HeardUntil(name, deadline) {
			return false
		}
		next, _ := checkpoint.Advance(k.Rule, name, c.o.Fleet.DeviceReports(name, k.ref(job), string(job.GetUID())))
		if rules.JobCompletedOn(job, next.Reports(k.Rule, fleet.DeviceReports{})) {
			return false // this device's result is about to be saved
		}
	}
	return true
}

// watchDeadlines queues the Jobs whose time is up, until ctx ends.
func (c *Controller) watchDeadlines(ctx context.Context) {
	for tick := time.Tick(fleet.TickPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		asOf, cutOff := c.o.Fleet.Verified()
		for _, ref := range c.assignments.refs() {
			if job, _ := c.assignments.planned(ref); job != nil && !cutOff {
				if deadline := rules.JobDeadline(job); !deadline.IsZero() && !asOf.Before(deadline) {
					c.aggregateQueue.Add(ref)
				}
			}
		}
	}
}

// advance is [checkpoints.Checkpoint.Advance], except that a stopped Job keeps its results.
// Stopping a Job takes it from the devices, whose programs then withdraw their reports. That must not erase the results.
func advance(k *kind, object *unstructured.Unstructured, saved checkpoints.Checkpoint, device string, reported fleet.DeviceReports) (checkpoints.Checkpoint, []rules.Warning) {
	if k.Result == nil || !rules.JobStopped(object) {
		return saved.Advance(k.Rule, device, reported)
	}
	saved = maps.Clone(saved)
	for source, s := range saved {
		i := slices.IndexFunc(reported.Counts, func(count fleet.Count) bool { return count.Source == source && count.Withdrawal != "" })
		if i < 0 || s.Status == nil {
			continue
		}
		if status, err := kinds.ParseJobStatus(s.Status.Raw); err == nil && len(status.Conditions) > 0 {
			s.Withdrawal = reported.Counts[i].Withdrawal
			saved[source] = s
		}
	}
	return saved.Advance(k.Rule, device, reported)
}
