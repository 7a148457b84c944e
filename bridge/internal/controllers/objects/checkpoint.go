package objects

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/objects/checkpoints"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

type checkpointKey struct {
	object topics.ObjectRef
	device string
}

// totals implements [fleet.Totals]. The checkpoints have been loaded by then, since no object is assigned before that.
func (c *Controller) totals(device string, object topics.ObjectRef, uid string, count fleet.Count, asOf *topics.ReportValues) map[string]float64 {
	var saved v1alpha1.SourceCheckpoint
	if record := c.reports.get(object, reportKey{types.UID(uid), device}); record != nil {
		if i := slices.IndexFunc(record.Spec.Sources, func(s v1alpha1.SourceCheckpoint) bool { return s.Source == count.Source }); i >= 0 {
			saved = record.Spec.Sources[i]
		}
	}
	source, _ := checkpoints.Add(saved, count) // aggregate warns of what is left out
	if asOf != nil {
		return checkpoints.AsOf(source, asOf.Tally.ID, asOf.Counters)
	}
	return source.Counters
}

func (c *Controller) checkpointWithinBudget(ctx context.Context, key checkpointKey) error {
	if err := c.o.Client.RefreshBudget.Wait(ctx); err != nil {
		return err
	}
	return c.checkpoint(ctx, key)
}

// checkpoint saves a device's totals and Job result. The cache then queues the object.
func (c *Controller) checkpoint(ctx context.Context, key checkpointKey) error {
	object := c.assignments.checkpointable(key.device, key.object)
	if object == nil {
		return nil
	}
	record := c.reports.get(key.object, reportKey{object.GetUID(), key.device})
	saved := checkpoints.In(record)
	next, _ := advance(c.kinds[key.object.Kind], object, saved, key.device, c.o.Fleet.DeviceReports(key.device, key.object, string(object.GetUID())))
	switch {
	case saved.ChangeTo(next) == checkpoints.Unchanged:
		return nil
	case len(next) == 0:
		return c.reports.deleteVersion(ctx, versionOf(record))
	}
	spec := v1alpha1.EdgeReportSpec{Device: key.device, Sources: next.Sources()}
	_, err := c.reports.save(ctx, key.object, object, record, spec)
	return c.warnIfRefused(object, "the checkpoint of device "+key.device, err)
}
