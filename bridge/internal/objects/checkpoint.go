package objects

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/fleet"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/topics"
)

type checkpointKey struct {
	object topics.ObjectRef
	device string
}

// change is how a checkpoint differs from what its device says.
type change int

const (
	unchanged change = iota
	countersOnly
	urgent // a result or a withdrawal
)

// checkpoint is the lasting part of one device's reports, by source.
type checkpoint map[string]v1alpha1.SourceCheckpoint

func checkpointIn(record *v1alpha1.EdgeReport) checkpoint {
	saved := checkpoint{}
	if record != nil {
		for _, s := range record.Spec.Sources {
			saved[s.Source] = s
		}
	}
	return saved
}

// advance returns what the checkpoint should become. An unreadable report leaves it as it was.
func (saved checkpoint) advance(rule rules.Rule, device string, h fleet.Holding) (next checkpoint, unreadable []rules.Warning) {
	next = checkpoint{}
	if !h.Complete {
		maps.Copy(next, saved) // an absent source may only be unheard
	}
	leftOut := func(r fleet.Report, why any) {
		unreadable = append(unreadable, rules.Warning{
			Reason:  "UnreadableReport",
			Message: fmt.Sprintf("Left out the report of device %s, source %s: %v", device, r.Source, why),
		})
	}
	for _, r := range h.Reports {
		s := saved[r.Source]
		s.Source = r.Source
		if r.Refused != "" {
			leftOut(r, r.Refused)
		} else if s.Counters = r.Counters; rule.Result != nil {
			if result, err := rule.Result(r.Status); err != nil {
				leftOut(r, err)
			} else {
				s.Status = &runtime.RawExtension{Raw: result}
			}
		}
		if next[r.Source] = s; s.Status == nil && len(s.Counters) == 0 {
			delete(next, r.Source)
		}
	}
	return next, unreadable
}

func (saved checkpoint) changeTo(next checkpoint) (c change) {
	for source := range saved {
		if _, kept := next[source]; !kept {
			return urgent
		}
	}
	for source, s := range next {
		if !sameText(resultIn(saved[source]), resultIn(s)) {
			return urgent
		}
		if !maps.Equal(saved[source].Counters, s.Counters) {
			c = countersOnly
		}
	}
	return c
}

func resultIn(s v1alpha1.SourceCheckpoint) []byte {
	if s.Status == nil {
		return nil
	}
	return s.Status.Raw
}

// reports returns what a rule may see of a device: what says "now" from its
// fresh reports, and what says "so far" from the checkpoint alone.
func (saved checkpoint) reports(rule rules.Rule, h fleet.Holding) []rules.Report {
	bySource := map[string]rules.Report{}
	for _, r := range h.Reports {
		report := rules.Report{Fresh: r.Fresh && r.Refused == "", Changed: r.Changed}
		if report.Fresh {
			report.ReportBody, report.Counters = r.ReportBody, nil
		}
		if rule.Result != nil {
			report.Status = nil
		}
		bySource[r.Source] = report
	}
	for source, s := range saved {
		report := bySource[source]
		if report.Counters = s.Counters; rule.Result != nil {
			report.Status = resultIn(s)
		}
		bySource[source] = report
	}
	var reports []rules.Report
	for source, report := range bySource {
		report.Source = source
		reports = append(reports, report)
	}
	slices.SortFunc(reports, func(a, b rules.Report) int { return cmp.Compare(a.Source, b.Source) })
	return reports
}

func (c *Controller) checkpointWithinBudget(ctx context.Context, key checkpointKey) error {
	if err := c.o.Client.Budget.Wait(ctx); err != nil {
		return err
	}
	return c.checkpoint(ctx, key)
}

// checkpoint saves one device's lasting word. The cache then brings on a pass over the object.
func (c *Controller) checkpoint(ctx context.Context, key checkpointKey) error {
	object := c.assignments.on(key.device, key.object)
	if object == nil {
		return nil
	}
	record := c.memory.get(key.object, slot{object.GetUID(), key.device})
	saved := checkpointIn(record)
	next, _ := saved.advance(c.kinds[key.object.Kind].Rule, key.device, c.o.Fleet.Holding(key.device, key.object, string(object.GetUID())))
	switch {
	case saved.changeTo(next) == unchanged:
		return nil
	case len(next) == 0:
		return c.memory.deleteVersion(ctx, versionOf(record))
	}
	spec := v1alpha1.EdgeReportSpec{Device: key.device}
	for _, source := range slices.Sorted(maps.Keys(next)) {
		spec.Sources = append(spec.Sources, next[source])
	}
	_, err := c.memory.save(ctx, key.object, object, record, spec)
	return c.explain(object, "the checkpoint of device "+key.device, err)
}
