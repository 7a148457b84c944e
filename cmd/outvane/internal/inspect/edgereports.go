package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
)

// maxEvidenceAge is the age of lastVerifiedTime beyond which no bridge can be checking a status of this kind.
func maxEvidenceAge(kind string) time.Duration {
	if kind == deviceKind {
		return 15 * time.Minute // EdgeDevices are many, so the bridge updates the time only every ten minutes
	}
	return 3 * v1alpha1.VerifyPeriod
}

// objectReports is what the bridge has saved beside one object.
type objectReports struct {
	// own is about the object itself, and nil until its status is first written.
	own         *v1alpha1.EdgeReport
	checkpoints map[string][]v1alpha1.SourceCheckpoint // by device
}

func (c *Cluster) reportsAbout(ctx context.Context, object metav1.Object) (objectReports, error) {
	r := objectReports{checkpoints: map[string][]v1alpha1.SourceCheckpoint{}}
	namespace := cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
	all, err := list[v1alpha1.EdgeReport](ctx, c, reportResource, namespace, metav1.ListOptions{LabelSelector: "!" + v1alpha1.AssignmentLabel + ",!" + v1alpha1.RolloutLabel})
	for _, record := range all {
		switch {
		case record.Spec.UID != object.GetUID():
		case record.Spec.Device == "":
			r.own = &record
		default:
			r.checkpoints[record.Spec.Device] = record.Spec.Sources
		}
	}
	return r, err
}

// assignments are the bridges' records of which devices each object was given to.
type assignments []v1alpha1.EdgeReport

func (c *Cluster) assignments(ctx context.Context) (assignments, error) {
	all, err := list[v1alpha1.EdgeReport](ctx, c, reportResource, metav1.NamespaceDefault, metav1.ListOptions{LabelSelector: v1alpha1.AssignmentLabel})
	return slices.DeleteFunc(all, func(r v1alpha1.EdgeReport) bool { return r.Spec.Assignment == nil }), err
}

// inFleet returns the records of one fleet's bridge.
func (all assignments) inFleet(fleet string) assignments {
	return slices.DeleteFunc(slices.Clone(all), func(r v1alpha1.EdgeReport) bool { return r.Labels[v1alpha1.FleetLabel] != fleet })
}

// devicesOf returns the devices that the object is assigned to, and whether that set is fixed.
// The set is nil if no bridge has handled the object.
func (all assignments) devicesOf(object metav1.Object) (names sets.Set[string], fixed bool) {
	for _, r := range all {
		if r.Spec.UID == object.GetUID() {
			names, fixed = sets.New(r.Spec.Assignment.Devices...).Union(names), fixed || r.Spec.Assignment.Fixed
		}
	}
	return names, fixed
}

func (all assignments) objectsOn(device string) []string {
	objects := sets.New[string]()
	for _, r := range all {
		if slices.Contains(r.Spec.Assignment.Devices, device) {
			objects.Insert(r.Spec.Object)
		}
	}
	return sets.List(objects)
}

func (all assignments) haveKind(kind string) bool {
	return slices.ContainsFunc(all, func(r v1alpha1.EdgeReport) bool { return strings.HasPrefix(r.Spec.Object, kind+"/") })
}

// evidence is the generation that a status is about, and when a bridge last checked it. Either may be zero.
type evidence struct {
	generation int64
	verified   time.Time
}

// evidenceOf reads the status of Outvane's own kinds. Other kinds have no such fields, so it reads the object's own EdgeReport.
func evidenceOf(object *unstructured.Unstructured, own *v1alpha1.EdgeReport) (e evidence) {
	if isOutvaneKind(object) {
		e.generation, _, _ = unstructured.NestedInt64(object.Object, "status", "observedGeneration")
		verified, _, _ := unstructured.NestedString(object.Object, "status", "lastVerifiedTime")
		e.verified, _ = time.Parse(time.RFC3339, verified) // the API server has checked it, if it is there
	} else if own != nil && own.Spec.UID == object.GetUID() && own.Spec.LastVerifiedTime != nil {
		e = evidence{own.Spec.ObservedGeneration, own.Spec.LastVerifiedTime.Time}
	}
	return e
}
