package devices

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/topics"
)

// label returns a copy of the object with the labels that it should have, and the Events for those that
// the device asks for and does not get. The object's labels are the operator's. Only two things change them: a
// change in what is signed, and the device's first contact, which fills gaps.
func (e *enrolments) label(old *v1alpha1.EdgeDevice, fleetName string, state *topics.State) (*v1alpha1.EdgeDevice, []kube.Event) {
	object := *old
	object.ObjectMeta = *old.ObjectMeta.DeepCopy()
	metav1.SetMetaDataLabel(&object.ObjectMeta, v1alpha1.FleetLabel, fleetName)

	record, recorded := old.Annotations[v1alpha1.EnrolmentAnnotation]
	signed, _ := enrolment.ParseLabels(record)
	shown, unproven := e.check(fleetName, old.Name, state.Certificate)
	if shown.Revision > signed.Revision {
		applySigned(object.Labels, signed.Values, shown.Values)
		signed = shown
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, v1alpha1.EnrolmentAnnotation, signed.URI().String())
	}
	if signed.Revision == 0 {
		signed.Values = shown.Values // enrolled before labels were signed, if at all
	}
	// The first release left no record, but a status.
	if !recorded && old.Status.HeartbeatPeriod == nil && unproven == nil {
		fillGaps(object.Labels, signed.Values)
		fillGaps(object.Labels, state.Labels)
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, v1alpha1.EnrolmentAnnotation, object.Annotations[v1alpha1.EnrolmentAnnotation])
	}

	var events []kube.Event
	warn := func(reason, format string, args ...any) {
		events = append(events, kube.Event{Object: Reference(old), Reason: reason, Message: fmt.Sprintf(format, args...)})
	}
	requested, overruled := differences(object.Labels, signed.Values, state.Labels)
	delete(object.Annotations, v1alpha1.RequestedLabelsAnnotation)
	if unproven != nil && signed.Revision == 0 {
		warn("LabelsUnproven", "The labels that this device was enrolled with are unknown, since %v. Give it its newest bundle, and an agent as new as the bridge.", unproven)
	}
	if len(overruled) > 0 {
		warn("LabelsOverruled", "The device asks for %s, against its enrolment, which stands. outvane renew %s --labels changes that.", joinForEvent(overruled), old.Name)
	}
	if len(requested) > 0 {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, v1alpha1.RequestedLabelsAnnotation, strings.Join(requested, " "))
		warn("LabelChangeRequested", "The device asks for other labels than it has. To accept: kubectl label --overwrite edgedevice %s %s", old.Name, joinForEvent(requested))
	}
	return &object, events
}

func fillGaps(labels, values map[string]string) {
	for key, value := range values {
		if _, set := labels[v1alpha1.DeviceLabelPrefix+key]; !set {
			labels[v1alpha1.DeviceLabelPrefix+key] = value
		}
	}
}

// applySigned applies only what has changed, so that a routine renewal undoes no edit of the operator's.
func applySigned(labels, before, after map[string]string) {
	for key := range before {
		if _, kept := after[key]; !kept {
			delete(labels, v1alpha1.DeviceLabelPrefix+key)
		}
	}
	for key, value := range after {
		if was, had := before[key]; !had || was != value {
			labels[v1alpha1.DeviceLabelPrefix+key] = value
		}
	}
}

// differences returns what the device's claims would change: as arguments of kubectl label where
// the operator may accept them, and as pairs where they go against signed labels.
func differences(labels, signed, claimed map[string]string) (requested, overruled []string) {
	for key, value := range claimed {
		has, set := labels[v1alpha1.DeviceLabelPrefix+key]
		switch enrolled, isSigned := signed[key]; {
		case set && has == value:
		case !isSigned:
			requested = append(requested, v1alpha1.DeviceLabelPrefix+key+"="+value)
		case enrolled != value:
			overruled = append(overruled, key+"="+value)
		}
	}
	for label := range labels {
		key, ours := strings.CutPrefix(label, v1alpha1.DeviceLabelPrefix)
		_, isSigned := signed[key]
		if _, isClaimed := claimed[key]; ours && !isSigned && !isClaimed {
			requested = append(requested, label+"-")
		}
	}
	slices.Sort(requested)
	slices.Sort(overruled)
	return requested, overruled
}

// joinForEvent joins as many whole words as an Event has room for, since a command that is cut short would
// set another value. Once those are accepted, the next Event has the rest.
func joinForEvent(words []string) string {
	text := words[0]
	for _, word := range words[1:] {
		if len(text)+len(word) > topics.MaxTextBytes*3/4 {
			break
		}
		text += " " + word
	}
	return text
}
