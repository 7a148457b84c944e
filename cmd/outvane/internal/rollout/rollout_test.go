package rollout

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/show"
)

type edit func(*Object)

// object is an EdgeConfig whose third revision is complete, after a second that halted, and then the edits.
func object(edits ...edit) *Object {
	o := &Object{TypeMeta: metav1.TypeMeta{Kind: "EdgeConfig"}, ObjectMeta: metav1.ObjectMeta{Name: "shops", Generation: 5, Annotations: map[string]string{}}}
	o.Status = v1alpha1.EdgeConfigStatus{
		ObservedGeneration: 5, LastVerifiedTime: new(metav1.Now()),
		Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}},
		Rollout: &v1alpha1.RolloutStatus{
			Phase: v1alpha1.RolloutComplete, Revision: 3, SpecRevision: 3, StableRevision: 3, Wave: 2, SoakSeconds: 300,
			RolloutCounts: v1alpha1.RolloutCounts{Devices: 5, Updated: 4, Offline: 1},
			Waves:         []v1alpha1.WaveStatus{{Target: "1", Size: 1, Sent: 1, Updated: 1, Devices: []string{"a"}}, {Target: "100%", Size: 3}},
			History:       []v1alpha1.RevisionSummary{{Revision: 1, Outcome: "Complete"}, {Revision: 2, Outcome: "Halted"}, {Revision: 3, Outcome: "Complete"}},
		},
	}
	for _, e := range edits {
		e(o)
	}
	return o
}

func conditions(ready metav1.ConditionStatus, stalledFor string) edit {
	return func(o *Object) {
		o.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: ready, Message: "why not"}}
		if stalledFor != "" {
			o.Status.Conditions = append(o.Status.Conditions, metav1.Condition{Type: "Stalled", Status: metav1.ConditionTrue, Reason: stalledFor})
		}
	}
}

func annotated(key, value string) edit { return func(o *Object) { o.Annotations[key] = value } }
func changed(o *Object)                { o.Generation++ }
func old(o *Object)                    { o.Status.LastVerifiedTime.Time = time.Now().Add(-time.Hour) }
func neverSent(o *Object)              { o.Status.Rollout = nil }
func plainService(o *Object)           { o.Kind, o.Namespace, o.Status.Rollout = "EdgeService", "media", nil }
func paused(o *Object)                 { o.Annotations[v1alpha1.PausedAnnotation] = "true" }

func inFirstWave(o *Object) {
	r := o.Status.Rollout
	r.Phase, r.StableRevision, r.Wave, r.Updated, r.Waiting = v1alpha1.RolloutProgressing, 1, 1, 1, 3
	conditions(metav1.ConditionFalse, "")(o)
}

func halted(o *Object) {
	inFirstWave(o)
	r := o.Status.Rollout
	r.Phase, r.Updated, r.Failed, r.Waves[0].Updated, r.Waves[0].Failed = v1alpha1.RolloutHalted, 0, 1, 0, 1
	r.Failures = []v1alpha1.DeviceFault{{Name: "a", Reason: v1alpha1.FaultReverted, Message: "no ack\n\x1b[2J"}}
	conditions(metav1.ConditionFalse, v1alpha1.ReasonRolloutHalted)(o)
}

func undone(o *Object) {
	r := o.Status.Rollout
	r.Revision, r.StableRevision, r.ObservedUndo, o.Annotations[v1alpha1.UndoAnnotation] = 1, 1, "3:1", "3:1"
	conditions(metav1.ConditionFalse, v1alpha1.ReasonRolloutUndone)(o)
}

func TestOnlyACompleteRolloutOfTheSpecSucceeds(t *testing.T) {
	for i, c := range []struct {
		o    *Object
		goal Goal
		want string
	}{
		{object(), Goal{}, "done: revision 3: 4 of 4 updated; 1 more offline"},
		{object(), Goal{Revision: 3}, "done"},
		{object(), Goal{Revision: 2}, "failed: edgeconfig/shops is at revision 3"},
		{object(changed), Goal{}, "waiting: no bridge of the fleet default has checked generation 6"},
		{object(changed), Goal{Revision: 4}, "waiting"},
		{object(halted, changed), Goal{}, "waiting"},
		{object(old), Goal{}, "waiting: no bridge has checked its status in the last 3m"},
		{object(func(o *Object) { o.Status.LastVerifiedTime = nil }), Goal{}, "waiting"},
		{object(func(o *Object) { o.DeletionTimestamp = new(metav1.Now()) }), Goal{}, "failed"},
		{object(annotated(v1alpha1.UndoAnnotation, "3:1")), Goal{Undone: true}, "waiting: no bridge has seen the last undo"},
		{object(halted, annotated(v1alpha1.ResumeAnnotation, "now")), Goal{}, "waiting: no bridge has seen the last resume"},
		{object(conditions(metav1.ConditionFalse, "")), Goal{}, "waiting: why not"},
		{object(undone, conditions(metav1.ConditionUnknown, "")), Goal{Undone: true}, "waiting: why not"},
		{object(inFirstWave), Goal{}, "waiting: revision 3, wave 1 of 2, soaking for 5m00s: 1 of 4 updated, 3 waiting; 1 more offline"},
		{object(halted), Goal{}, "failed: edgeconfig/shops has halted, with 1 failure on revision 3"},
		{object(halted, old), Goal{}, "failed"},
		{object(undone), Goal{}, "failed: edgeconfig/shops is undone"},
		{object(undone), Goal{Undone: true}, "done: revision 1"},
		{object(undone), Goal{Revision: 1}, "done: revision 1"},
		{object(undone), Goal{Revision: 3, Undone: true}, "failed"},
		{object(undone, old), Goal{Undone: true}, "waiting"},
		{object(undone, func(o *Object) { o.Status.Rollout.Updating = 1 }), Goal{Undone: true}, "waiting"},
		{object(undone, func(o *Object) { o.Status.Rollout.Failed = 1 }), Goal{Undone: true}, "failed"},
		{object(undone, func(o *Object) { o.Status.Rollout.Updated = 0 }), Goal{Undone: true}, "waiting"},
		{object(neverSent), Goal{}, "waiting"},
		{object(neverSent, conditions(metav1.ConditionFalse, "TooLarge")), Goal{}, "failed: edgeconfig/shops is stalled: TooLarge"},
		{object(plainService), Goal{}, "done"},
		{object(plainService, old), Goal{}, "waiting"},
		{object(plainService, conditions(metav1.ConditionFalse, "")), Goal{}, "waiting"},
		{object(plainService), Goal{Revision: 1}, "failed: edgeservice/media/shops has no rollout"},
	} {
		c.goal.MaxAge = 3 * time.Minute
		progress, err := c.o.progress(c.goal, time.Now())
		got := "waiting: " + progress.Message
		if err != nil {
			got = "failed: " + err.Error()
		} else if progress.Done {
			got = "done: " + progress.Message
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}

func TestPauseResumeAndUndoChooseTheirAnnotations(t *testing.T) {
	undo := func(to int64) func(*Object) (Change, error) {
		return func(o *Object) (Change, error) { return Undo(o, to) }
	}
	for i, c := range []struct {
		plan func(*Object) (Change, error)
		o    *Object
		want string
	}{
		{Pause, object(changed), `{"outvane.dev/paused":"true"} paused`},
		{Pause, object(annotated(v1alpha1.PausedAnnotation, "false")), `{"outvane.dev/paused":"true"}`},
		{Pause, object(paused), "null is already paused"},
		{Pause, object(plainService), "give it spec.rollout"},
		{Resume, object(), "{} is neither paused nor halted"},
		{Resume, object(paused), `{"outvane.dev/paused":null} resumed`},
		{Resume, object(halted), `{"outvane.dev/resume":"2`},
		{Resume, object(func(o *Object) { o.Status.Rollout.Failed, o.Status.Rollout.Waiting = 1, 1 }), `{"outvane.dev/resume":"2`},
		{Resume, object(halted, paused), "resumed: revision 3 goes on in spite of 1 failure"},
		{Resume, object(halted, paused, changed), `{"outvane.dev/paused":null} resumed`},
		{Resume, object(halted, changed), "check that one runs"},
		{undo(0), object(), `{"outvane.dev/undo":"3:1"} goes back to revision 1, in waves`},
		{undo(0), object(paused), "in waves, once it is resumed"},
		{undo(0), object(halted), `{"outvane.dev/undo":"3:1"} goes back to revision 1, on all devices at once`},
		{undo(0), object(halted, func(o *Object) { o.Status.Rollout.StableRevision = 0 }), `"3:0"} goes back to revision 0 (no object)`},
		{undo(0), object(func(o *Object) { o.Status.Rollout.History[0].Outcome = "Superseded" }), "no earlier revision that was complete"},
		{undo(0), object(undone), "null is already undone, to revision 1"},
		{undo(0), object(changed), "check that one runs"},
		{undo(0), object(neverSent), "no earlier revision"},
		{undo(2), object(undone), `{"outvane.dev/undo":"3:2"}`},
		{undo(3), object(undone), `{"outvane.dev/undo":null}`},
		{undo(3), object(), "null is already at revision 3"},
		{undo(-1), object(), "no revision -1: use one of 1, 2, 3"},
		{undo(1), object(neverSent), "has no revisions"},
	} {
		change, err := c.plan(c.o)
		annotations, _ := json.Marshal(change.annotations)
		if got := fmt.Sprintf("%s %s %v", annotations, change.Outcome, err); !strings.Contains(got, c.want) {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}

func TestAHaltNamesWhoFailedAndWhoIsOffline(t *testing.T) {
	o := object(halted, old, func(o *Object) {
		o.Status.DevicesAtFault = []v1alpha1.DeviceFault{{Name: "b", Reason: v1alpha1.FaultWaiting}, {Name: "e", Reason: v1alpha1.FaultStale}}
		o.Status.Pinned = []v1alpha1.PinnedSetting{{Setting: "interval", Count: 12, Devices: []string{"a", "b"}}}
	})
	var got strings.Builder
	fmt.Fprintln(&got, strings.Join(o.Sheet(time.Minute).Lines(0), "\n"))
	if err := o.Waves().Write(&got, show.AsTable); err != nil {
		t.Fatal(err)
	}
	want := `Object:       edgeconfig/shops
Verified:     60m ago, so this may no longer be true: check that a bridge runs
Revision:     3; the last complete one is 1
Phase:        Halted
Devices:      0 of 4 updated, 1 failed, 3 waiting; 1 more offline
Failed:       a: Reverted: no ack\n\x1b[2J
Offline:      e
Pinned:       a flag or a variable sets interval on a, b and 10 more
WAVE  TARGET  STATE    SIZE  SENT  UPDATED  FAILED  DEVICES
1     1       Halted   1     1     0        1       a
2     100%    Pending  3     0     0        0       -
`
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}
