package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/bridge/internal/controllers/objects"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/show"
)

// maxEvidenceAge is how old a status may be, and still be called ready.
const maxEvidenceAge = 5 * v1alpha1.VerifyPeriod

type object struct {
	objects.Summary
	// row lacks the counts of devices, which need a pass over all of them.
	row   view.ObjectRow
	since time.Time
	// deviceStates returns the object's state on each device, the worst first.
	deviceStates func() []view.ObjectDevice
}

func (s *snapshot) readObjects(now time.Time) {
	if s.Objects == nil {
		return
	}
	var summaries []objects.Summary
	summaries, s.unreadKinds = s.Objects.Summaries()
	for _, summary := range summaries {
		o := &object{Summary: summary, row: view.ObjectRow{
			ObjectRef: view.ObjectRef{Kind: summary.Ref.Kind, Namespace: summary.Ref.Namespace, Name: summary.Ref.Name},
			KindName:  summary.KindName, Assigned: summary.Devices.Len(), Verified: summary.Verified, Rollout: rolloutOf(summary.Rollout),
		}}
		if _, builtin := kinds.Find(summary.Ref.Kind); builtin {
			o.row.Kind = strings.ToLower(summary.KindName)
		}
		o.setHealth(s.brokerReachable && now.Sub(o.Verified) < maxEvidenceAge)
		o.deviceStates = sync.OnceValue(func() []view.ObjectDevice { return s.deviceStates(o) })
		s.objects = append(s.objects, o)
	}
	slices.SortFunc(s.objects, func(a, b *object) int {
		return cmp.Or(severity(a.row.Health)-severity(b.row.Health), cmp.Compare(a.row.Name, b.row.Name), cmp.Compare(a.Ref.String(), b.Ref.String()))
	})
}

// setHealth sets the row's health, state and message. Unless the status is fresh, it shows only a fault or a finished Job.
func (o *object) setHealth(fresh bool) {
	var found *metav1.Condition
	isTrue := func(conditionType string) bool {
		found = meta.FindStatusCondition(o.Conditions, conditionType)
		return found != nil && found.Status == metav1.ConditionTrue
	}
	set := func(health view.Health, state, message string) {
		if found != nil {
			message, o.since = cmp.Or(message, found.Message), found.LastTransitionTime.Time
		}
		o.row.Health, o.row.State, o.row.Message = health, state, input.Line(message, 2*maxReasonBytes)
	}
	job, phase := o.Goal == kinds.JobComplete, cmp.Or(o.Rollout, &v1alpha1.RolloutStatus{}).Phase
	switch {
	case job && (isTrue(kinds.JobFailed) || isTrue("FailedAfterComplete")):
		set(view.Bad, "Failed", "")
	case job && isTrue(kinds.JobComplete):
		set(view.Good, "Complete", "")
	case o.NotSent != "":
		set(view.Bad, "Not sent", o.NotSent)
	case phase == v1alpha1.RolloutHalted:
		isTrue(devices.Stalled)
		set(view.Bad, "Halted", haltMessage(o.Rollout))
	case isTrue(devices.Stalled) && found.Reason == v1alpha1.ReasonRolloutUndone:
		set(view.Warning, "Undone", "")
	case isTrue(devices.Stalled) || isTrue("WorkerFailed"):
		set(view.Bad, "Failed", "")
	case o.Goal == "":
		set(view.Unknown, "Assigned", "Its kind does not say whether a device is ready.")
	case !isTrue(o.Goal) && found != nil && found.Reason == v1alpha1.ReasonDevicesFailed:
		set(view.Bad, "Failed", "")
	case !o.Current:
		set(view.Unknown, "Unknown", "Its status has not been written for this generation. outvane explain says why.")
	case !fresh:
		set(view.Unknown, "Unknown", "The bridge has not been able to check its status lately.")
	case job:
		isTrue("EdgeWaiting")
		set(view.Busy, "Waiting", "")
	case phase == v1alpha1.RolloutPaused:
		set(view.Warning, "Paused", "")
	case phase == v1alpha1.RolloutProgressing:
		set(view.Busy, "Rolling out", "")
	case isTrue(o.Goal) && o.Rollout != nil:
		set(view.Good, "Ready", fmt.Sprintf("%s; %d of %d devices are healthy on it", o.Rollout.Message, o.Rollout.Updated, o.Devices.Len()))
	case isTrue(o.Goal):
		set(view.Good, "Ready", "")
	case found == nil:
		set(view.Unknown, "Unknown", "No device has reported on it.")
	default:
		set(view.Warning, "Not ready", "")
	}
}

// haltMessage names one failure. The object's page has them all.
func haltMessage(r *v1alpha1.RolloutStatus) string {
	if len(r.Failures) == 0 {
		return r.Message
	}
	f := r.Failures[0]
	who := f.Name
	if r.Failed > 1 {
		who += " and " + show.Plural(r.Failed-1, "other")
	}
	return r.Message + "; " + who + " failed: " + cmp.Or(f.Message, humanize(f.Reason))
}

var faultStates = map[string]struct {
	health view.Health
	state  string
}{
	v1alpha1.FaultFailed: {view.Bad, "Failed"}, v1alpha1.FaultReverted: {view.Bad, "Reverted"},
	v1alpha1.FaultWentDark: {view.Bad, "Went offline"}, v1alpha1.FaultTimedOut: {view.Bad, "Timed out"},
	v1alpha1.FaultInProgress: {view.Busy, "In progress"}, v1alpha1.FaultOldGeneration: {view.Busy, "Not up to date"},
	v1alpha1.FaultWaiting: {view.Busy, "Waiting"}, v1alpha1.FaultNoReport: {view.Unknown, "No report"},
	v1alpha1.FaultUnsupported: {view.Warning, "Unsupported"}, v1alpha1.FaultStale: {view.Unknown, "Offline"},
}

func (s *snapshot) stateOn(o *object, name string) view.ObjectDevice {
	fault, ready := o.Judge(name)
	known, listed := faultStates[fault.Reason]
	v := view.ObjectDevice{Name: name, Health: view.Unknown, State: "Unknown", Message: input.Line(fault.Message, maxReasonBytes)}
	switch d := s.device(name); {
	case known.health == view.Bad:
		v.Health, v.State = known.health, known.state
	case ready && o.Goal == kinds.JobComplete:
		v.Health, v.State = view.Good, "Complete"
	case d == nil:
		v.State, v.Message = "Never seen", "No agent has connected with this name."
	case !d.online:
		v.State, v.Message = stateWords[d.State], d.Reason
	case ready:
		v.Health, v.State = view.Good, "Ready"
	case listed:
		v.Health, v.State = known.health, known.state
	case fault.Reason != "":
		v.State = fault.Reason
	default:
		v.State = "Online"
	}
	return v
}

func (s *snapshot) deviceStates(o *object) []view.ObjectDevice {
	all := make([]view.ObjectDevice, 0, o.Devices.Len())
	for name := range o.Devices {
		all = append(all, s.stateOn(o, name))
	}
	slices.SortFunc(all, func(a, b view.ObjectDevice) int {
		return cmp.Or(severity(a.Health)-severity(b.Health), strings.Compare(a.Name, b.Name))
	})
	return all
}

func withCounts(row view.ObjectRow, all []view.ObjectDevice) view.ObjectRow {
	counts := map[view.Health]int{}
	for _, d := range all {
		counts[d.Health]++
	}
	row.Ready, row.Failed, row.Unknown = counts[view.Good], counts[view.Bad], counts[view.Unknown]+counts[view.Warning]
	return row
}

// Objects implements [view.Source].
func (s *Source) Objects(ctx context.Context, filter view.ObjectsFilter) (view.Objects, error) {
	snap := s.snapshot()
	v := view.Objects{Status: s.status(ctx, snap), Objects: []view.ObjectRow{}}
	var picked []*object
	for _, o := range snap.objects {
		if !slices.Contains(v.Kinds, o.row.Kind) {
			v.Kinds = append(v.Kinds, o.row.Kind)
		}
		if (filter.Kind == "" || filter.Kind == o.row.Kind) && contains(filter.Search, o.row.Namespace+"/"+o.row.Name) {
			picked = append(picked, o)
		}
	}
	slices.Sort(v.Kinds)
	picked, v.Paging = view.Paged(picked, filter.Page)
	for _, o := range picked {
		// Counting the devices of every object would cost too much for each snapshot, so the counts have their own cache.
		key := fmt.Sprint(o.Ref, o.Generation, o.row.State, o.row.Assigned, snap.brokerReachable)
		counts, err := s.countCache.get(ctx, key, func(context.Context) (view.ObjectRow, error) { return withCounts(o.row, snap.deviceStates(o)), nil })
		if err != nil {
			return v, err
		}
		row := o.row
		row.Ready, row.Failed, row.Unknown = counts.Ready, counts.Failed, counts.Unknown
		v.Objects = append(v.Objects, row)
	}
	return v, nil
}

var errUnread = errors.New("objects of that kind have not been read")

// notFound returns [view.ErrNotFound] only if the bridge can be sure. While the broker or the cluster is down, it returns that as the error.
func notFound(status view.Status) error {
	for _, d := range []view.Dependency{status.Broker, status.Cluster} {
		if d.State == view.Down {
			return errors.New(d.Message)
		}
	}
	return view.ErrNotFound
}

// Object implements [view.Source].
func (s *Source) Object(ctx context.Context, ref view.ObjectRef, filter view.ObjectFilter) (view.Object, error) {
	snap := s.snapshot()
	v := view.Object{Status: s.status(ctx, snap)}
	i := slices.IndexFunc(snap.objects, func(o *object) bool { return o.row.ObjectRef == ref })
	if i < 0 && slices.ContainsFunc(snap.unreadKinds, func(kind string) bool { return strings.EqualFold(kind, ref.Kind) }) {
		return v, errUnread
	} else if i < 0 {
		return v, notFound(v.Status)
	}
	o := snap.objects[i]
	all := o.deviceStates()
	v.ObjectRow, v.Generation = withCounts(o.row, all), o.Generation
	v.Devices, v.Paging = paged(all, filter.Page)
	for _, m := range o.Metrics {
		v.Metrics = append(v.Metrics, view.Metric(m))
	}
	return v, nil
}

func rolloutOf(s *v1alpha1.RolloutStatus) *view.Rollout {
	if s == nil {
		return nil
	}
	r := &view.Rollout{
		Phase: string(s.Phase), Message: s.Message, Revision: s.Revision, StableRevision: s.StableRevision, Started: s.StartTime.Time, Wave: int(s.Wave),
		SoakSeconds: s.SoakSeconds, SoakedSeconds: s.SoakedSeconds, Failed: int(s.Failed), MaxFailures: int(s.MaxFailures),
	}
	for _, w := range s.Waves {
		r.Waves = append(r.Waves, view.Wave{
			Target: w.Target, Size: int(w.Size), Sent: int(w.Sent), Updated: int(w.Updated), Failed: int(w.Failed), Devices: w.Devices,
			Started: cmp.Or(w.StartTime, &metav1.Time{}).Time, Completed: cmp.Or(w.CompletionTime, &metav1.Time{}).Time,
		})
	}
	for _, h := range s.History {
		r.Revisions = append(r.Revisions, view.Revision{Revision: h.Revision, Time: h.Time.Time, ChangeCause: h.ChangeCause, Outcome: h.Outcome})
	}
	return r
}
