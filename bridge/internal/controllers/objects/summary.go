package objects

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/objects/checkpoints"
	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// Summary is a read-only view of an assigned object, without its spec, for the console.
type Summary struct {
	Ref        topics.ObjectRef
	KindName   string
	Generation int64
	// Goal is the type of the condition that says that all is well, if the kind has one.
	Goal       string
	Conditions []metav1.Condition
	// Current says that the status is about this generation, and Verified when it was last checked.
	Current  bool
	Verified time.Time
	// NotSent says why some device does not get the object as it stands.
	NotSent string
	Faults  v1alpha1.DeviceFaults
	Rollout *v1alpha1.RolloutStatus
	Metrics []v1alpha1.Metric
	// Devices is shared, and nil until the object has a plan.
	Devices sets.Set[string]

	c      *Controller
	kind   *kind
	object *unstructured.Unstructured
	// sent is the generation that the devices are to report on.
	sent int64
}

// Summaries returns the objects in no order, and the kinds whose objects may be missing from them.
func (c *Controller) Summaries() (all []Summary, unread []string) {
	for _, k := range c.kinds {
		select {
		case <-k.firstReadDone:
			// A forbidden kind that is not ours is normal: the Helm chart grants access to those only on request.
			if k.served.Load() != nil && !k.forbidden.Load() || !k.ours() {
				continue
			}
		default:
		}
		unread = append(unread, k.Kind.Kind)
	}
	slices.Sort(unread)
	for _, ref := range c.assignments.refs() {
		if object, p := c.assignments.planned(ref); object != nil {
			all = append(all, c.summarize(c.kinds[ref.Kind], object, p))
		}
	}
	return all, unread
}

func (c *Controller) summarize(k *kind, object *unstructured.Unstructured, p *plan) Summary {
	builtin, _ := kinds.Find(k.name)
	s := Summary{
		Ref: k.ref(object), KindName: k.Kind.Kind, Generation: object.GetGeneration(), Goal: builtin.Goal, Conditions: conditionsOf(object),
		c: c, kind: k, object: object, sent: object.GetGeneration(),
	}
	if own := c.reports.get(s.Ref, reportKey{uid: object.GetUID()}); own != nil {
		s.Faults, s.Current = own.Spec.DeviceFaults, own.Spec.ObservedGeneration == s.Generation
		s.Verified = cmp.Or(own.Spec.LastVerifiedTime, &metav1.Time{}).Time
	}
	if fields, ok := object.Object["status"].(map[string]any); ok && k.ours() {
		var status v1alpha1.EdgeServiceStatus                                      // an EdgeConfig has these fields too
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status) // the API server has checked the types
		s.Faults, s.Rollout, s.Metrics, s.Current = status.DeviceFaults, status.Rollout, status.Metrics, status.ObservedGeneration == s.Generation
		s.Verified = cmp.Or(status.LastVerifiedTime, &metav1.Time{Time: s.Verified}).Time
	}
	if p == nil {
		return s
	}
	if s.Devices = p.counted; p.notSent != nil {
		s.NotSent = p.notSent.Message
	}
	if p.rollout != nil {
		s.sent = p.rollout.Generation
	}
	return s
}

func conditionsOf(object *unstructured.Unstructured) []metav1.Condition {
	list, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	var status struct {
		Conditions []metav1.Condition `json:"conditions"`
	}
	// Another project's kind may have conditions of another shape. Those are left out.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"conditions": list}, &status)
	return status.Conditions
}

// Reports returns what a device's programs last said about the object.
func (s *Summary) Reports(device string) fleet.DeviceReports {
	return s.c.o.Fleet.DeviceReports(device, s.Ref, string(s.object.GetUID()))
}

// Judge returns one device's fault, or whether it is ready. The status lists only the first faults, so the kind's rule is
// applied to a device that is not listed. No fault and not ready means that the kind has no rule for readiness.
func (s *Summary) Judge(name string) (fault v1alpha1.DeviceFault, ready bool) {
	if i := slices.IndexFunc(s.Faults.DevicesAtFault, func(f v1alpha1.DeviceFault) bool { return f.Name == name }); i >= 0 {
		return s.Faults.DevicesAtFault[i], false
	}
	if s.Goal == "" {
		return fault, false
	}
	if s.Goal == kinds.JobComplete && meta.IsStatusConditionTrue(s.Conditions, s.Goal) && s.Faults.MoreAtFault == 0 {
		return fault, true
	}
	d, _ := s.c.o.Fleet.Device(name)
	checkpoint := checkpoints.In(s.c.reports.get(s.Ref, reportKey{s.object.GetUID(), name}))
	device := rules.Device{Name: name, Reports: checkpoint.Reports(s.kind.Rule, s.Reports(name)), Stale: d.Liveness.Stale()}
	if s.kind.Health != nil {
		health := s.kind.Health(device, s.sent)
		if health.Healthy {
			return fault, true
		}
		return v1alpha1.DeviceFault{Name: name, Reason: cmp.Or(health.Failure, v1alpha1.FaultInProgress), Message: health.Message}, false
	}
	// A rule with a goal writes only the status, so the copy may share the rest.
	alone := &unstructured.Unstructured{Object: maps.Clone(s.object.Object)}
	delete(alone.Object, "status")
	if faults := s.kind.Apply(alone, rules.Input{Devices: []rules.Device{device}, Now: time.Now()}).Faults.DevicesAtFault; len(faults) > 0 {
		return faults[0], false
	}
	return fault, meta.IsStatusConditionTrue(conditionsOf(alone), s.Goal)
}
