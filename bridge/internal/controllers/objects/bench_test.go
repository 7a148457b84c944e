package objects

import (
	"fmt"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

// BenchmarkJobPass measures a pass, up to its write, over a Job that all its devices have completed.
func BenchmarkJobPass(b *testing.B) {
	for _, size := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(size, "-devices"), func(b *testing.B) {
			view := fleet.New(fleet.Options{Name: "f", Limits: fleet.DefaultLimits(), History: noHistory{}, Metrics: metrics.New(nil, zerolog.Nop()), Now: time.Now})
			c, k := &Controller{o: Options{Fleet: view}}, &kind{Rule: builtin("Job")[0], name: "job.batch"}
			job := &unstructured.Unstructured{Object: map[string]any{
				"metadata": map[string]any{"name": "j", "namespace": "n", "uid": "u"},
				"spec":     map[string]any{"managedBy": "outvane.dev/bridge"},
			}}
			// As the API server returns it, with its keys sorted.
			result := &runtime.RawExtension{Raw: []byte(`{"conditions":[{"status":"True","type":"Complete"}],"succeeded":1}`)}
			p := &plan{counted: sets.New[string]()}
			saved, speaker := objectReports{}, &bridge{fleet: view, fleetName: "f"}
			for i := range size {
				d := speaker.device(fmt.Sprintf("d%05d", i))
				d.report(object{ref: k.ref(job), uid: "u"}, complete)
				p.counted.Insert(d.name)
				saved[reportKey{"u", d.name}] = &v1alpha1.EdgeReport{Spec: v1alpha1.EdgeReportSpec{
					Sources: []v1alpha1.SourceCheckpoint{{Source: topics.DefaultSource, Status: result}},
				}}
			}
			for b.Loop() {
				k.Apply(job, c.gather(k, job, p, saved).Input)
			}
			if got, _, _ := unstructured.NestedInt64(job.Object, "status", "succeeded"); got != int64(size) {
				b.Fatalf("succeeded is %d", got)
			}
		})
	}
}
