package objects

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/outvane/outvane/bridge/internal/rules"
)

// gadgetRule sums counters.frames into status.frames, for a kind that only this world has.
func (w world) gadgetRule() []rules.Rule {
	rule, err := rules.Custom{APIVersion: w.name + ".example.com/v1", Kind: "Gadget", Fields: []rules.CustomField{
		{From: "counters.frames", To: "status.frames", Combine: "sum"},
	}}.Rule()
	w.must(err)
	return append(builtin("EdgeService"), rule)
}

const (
	withStatus = `subresources: {status: {}},`
	anyFrames  = `frames: {type: number}`
)

func (w world) installGadgets(scope, subresources, properties string) {
	w.Helper()
	w.install(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.$W.example.com}
spec: {group: $W.example.com, names: {kind: Gadget, plural: gadgets}, scope: %s, versions: [{name: v1, served: true, storage: true, %s
  schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, properties: {%s}}}}}}]}`, scope, subresources, properties))
}

var gadget = `{apiVersion: $W.example.com/v1, kind: Gadget, ` + metadata("g", "$W-a") + `}`

func TestAKindMayComeAndGoAndChangeItsScope(t *testing.T) {
	w := newWorld(t)
	w.edgeService("s", "$W-a")
	b := w.start(setup{rules: w.gadgetRule()})
	a := b.device("$W-a")
	a.holds("s")

	for _, round := range []struct{ scope, namespace string }{{"Namespaced", w.name}, {"Cluster", ""}} {
		w.installGadgets(round.scope, withStatus, anyFrames)
		g := w.createIn(round.namespace, gadget)
		a.holds("g", "s")
		a.report(g, `{counters: {frames: 7}}`)
		g.shows("status.frames", "7")
		g.hasEdgeReports("own", "$W-a")

		w.uninstall("gadgets.$W.example.com")
		a.holds("s")
		g.hasEdgeReports()
	}
}

func TestAForbiddenKindBlocksNothing(t *testing.T) {
	w := newWorld(t)
	// These are all the verbs that the controller needs.
	role := w.createIn("", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $W}, rules: [
		{apiGroups: [outvane.dev], resources: [edgedevices, edgeservices], verbs: [get, list, watch]},
		{apiGroups: [outvane.dev], resources: [edgeservices/status], verbs: [update]},
		{apiGroups: [outvane.dev], resources: [edgereports], verbs: [get, list, watch, create, update, delete]},
		{apiGroups: [""], resources: [events], verbs: [create]}]}`)
	w.createIn("", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $W},
		roleRef: {kind: ClusterRole, name: $W}, subjects: [{kind: User, name: $W}]}`)
	s, job := w.edgeService("s", "$W-a"), w.job("j", "$W-a")
	var looks atomic.Int64
	b := w.start(setup{rules: builtin("EdgeService", "Job"), config: shared().ConfigFor(t, w.name), intercept: func(r *http.Request) *http.Response {
		if r.URL.Path == "/apis/batch/v1" {
			looks.Add(1)
		}
		return nil
	}})
	a := b.device("$W-a")
	a.holds("s")
	a.report(s, `{counters: {n: 1}}`)
	s.hasEdgeReports("own", "$W-a")
	s.shows("status.reporting", "1")
	w.await("another look", "true", func() string { return fmt.Sprint(looks.Load() > 2) })

	role.patch(`{rules: ` + strings.TrimSuffix(role.field("rules"), "]") + `,
		{apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}, {apiGroups: [batch], resources: [jobs/status], verbs: [update]}]}`)
	a.holds("j", "s")
	a.report(job, complete)
	job.shows("status.succeeded", "1")
	job.patch(`{metadata: {labels: null}}`)
	job.hasEdgeReports()
	if said := strings.Count(b.logged(), `"kind":"job.batch","message":"the bridge may not list`); said != 1 {
		t.Errorf("the refusal was logged %d times", said)
	}
}

func TestAPassingErrorIsNotTakenForNoObjects(t *testing.T) {
	for name, broken := range map[string]map[string]int{
		"discovery fails":          {"/apis/batch/v1": http.StatusServiceUnavailable},
		"the list fails":           {"/apis/batch/v1/jobs": http.StatusInternalServerError},
		"the list is not served":   {"/apis/batch/v1/jobs": http.StatusNotFound},
		"kinds are not loaded":     {"/apis/batch/v1": http.StatusNotFound, "/readyz": http.StatusInternalServerError},
		"only its version is gone": {"/apis/batch/v1": http.StatusNotFound, "/apis/batch": http.StatusInternalServerError},
		"roles are not loaded":     {"/apis/batch/v1/jobs": http.StatusForbidden, "/readyz": http.StatusForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			job := w.job("j", "$W-a")
			w.edgeService("s", "$W-a")
			earlier := w.start(setup{})
			earlier.device("$W-a").holds("j", "s")
			earlier.stop()
			var mended atomic.Bool
			b := w.start(setup{intercept: func(r *http.Request) *http.Response {
				if code := broken[r.URL.Path]; code != 0 && !mended.Load() {
					return answer(code)
				}
				return nil
			}})
			a := b.device("$W-a")
			a.holds("s")
			b.barrier()
			for _, p := range b.controller.assignmentRecords.about(job.ref) {
				if withdrawn := p.record().withdrawn; len(withdrawn) > 0 {
					t.Fatalf("the Job was taken from %v", withdrawn)
				}
			}
			mended.Store(true)
			a.holds("j", "s")
		})
	}
}
