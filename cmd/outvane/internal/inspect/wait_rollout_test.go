package inspect

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

func TestWaitTakesNoHaltFromBeforeAResume(t *testing.T) {
	w := Waiter{Ref: topics.ObjectRef{Kind: kinds.EdgeConfigName}, maxAge: time.Minute}
	for observed, fails := range map[string]bool{"earlier": false, "now": true} {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeConfig, metadata: {annotations: {outvane.dev/resume: now}},
			status: {rollout: {observedResume: `+observed+`}, conditions: [{type: Ready, status: "False"}, {type: Stalled, status: "True"}]}}`), &object); err != nil {
			t.Fatal(err)
		}
		if progress, err := w.progress(&object, evidence{}); progress.Done || (err != nil) != fails {
			t.Errorf("with the resume %q observed: got %+v, %v", observed, progress, err)
		}
	}
}
