package devices

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/topics"
)

func TestFirstContactFillsOnlyGapsAndComesOnce(t *testing.T) {
	var e enrolments
	ahead := &v1alpha1.EdgeDevice{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"site": "ops", "device.outvane.dev/site": "shop"}}}
	first, _ := e.label(ahead, "f", &topics.State{Labels: map[string]string{"site": "vault", "rack": "3"}})
	// No status has been written, as after a restore that leaves statuses out.
	second, _ := e.label(first, "f", &topics.State{Labels: map[string]string{"tier": "0"}})
	want := map[string]string{"site": "ops", "device.outvane.dev/site": "shop", "device.outvane.dev/rack": "3", "outvane.dev/fleet": "f"}
	if !maps.Equal(first.Labels, want) || !maps.Equal(second.Labels, want) || len(ahead.Labels) != 2 {
		t.Errorf("%v became %v, and then %v", ahead.Labels, first.Labels, second.Labels)
	}
}

func TestTheCommandInAnEventIsNeverCutShort(t *testing.T) {
	var e enrolments
	long, claimed := strings.Repeat("x", 63), map[string]string{}
	for i := range topics.MaxItems {
		claimed[fmt.Sprint("key", i)] = long
	}
	object, _ := e.label(&v1alpha1.EdgeDevice{ObjectMeta: metav1.ObjectMeta{Name: long}}, "f", &topics.State{})
	object, events := e.label(object, "f", &topics.State{Labels: claimed})
	if message := events[0].Message; len(message) > topics.MaxTextBytes || !strings.HasSuffix(message, "="+long) {
		t.Errorf("the message is %q", message)
	}
	if n := len(strings.Fields(object.Annotations[v1alpha1.RequestedLabelsAnnotation])); n != len(claimed) {
		t.Errorf("the annotation has %d changes", n)
	}
}

func TestLabelsEnrolledBeforeSigningWinAtFirstContact(t *testing.T) {
	e := enrolments{required: true, exempt: map[string]map[string]string{"a": {"site": "shop"}}}
	claims := &topics.State{Labels: map[string]string{"site": "vault", "rack": "3"}}
	object, events := e.label(&v1alpha1.EdgeDevice{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, "f", claims)
	want := map[string]string{"device.outvane.dev/site": "shop", "device.outvane.dev/rack": "3", "outvane.dev/fleet": "f"}
	if !maps.Equal(object.Labels, want) || len(events) != 1 || events[0].Reason != "LabelsOverruled" {
		t.Errorf("labels %v, and Events %v", object.Labels, events)
	}
}
