package objects

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/outvane/outvane/bridge/internal/rules"
)

func TestAssignmentsFollowNamesLabelsAndFleets(t *testing.T) {
	w := newWorld(t)
	edgeA := w.edgeDevice("$W-a", "outvane.dev/fleet: $W, site: berlin")
	edgeB := w.edgeDevice("$W-b", "outvane.dev/fleet: $W, site: oslo")
	w.edgeDevice("$W-x", "outvane.dev/fleet: elsewhere, site: berlin")
	b := w.start(setup{})
	a, bee, x := b.device("$W-a"), b.device("$W-b"), b.device("$W-x")

	named := w.edgeService("named", " $W-b , $W-x,$W-new,Gate_1,")
	selected := w.create(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeService,
		metadata: {name: selected, labels: {outvane.dev/fleet: $W}, annotations: {outvane.dev/selector: site=berlin}}}`)
	a.holds("selected")
	bee.holds("named")
	named.shows("status.assigned", "2")
	selected.shows("status.assigned", "1")
	named.warned("OtherFleet", "$W-x")
	named.warned("InvalidDeviceName", "Gate_1")
	x.holds()

	edgeB.patch(`{metadata: {labels: {site: berlin}}}`)
	bee.holds("named", "selected")
	edgeA.delete()
	selected.shows("status.assigned", "1")
	a.holds("selected") // nothing says yet that the selector would not match it
	w.edgeDevice("$W-a", "outvane.dev/fleet: $W")
	a.holds()
	edgeB.patch(`{metadata: {labels: {outvane.dev/fleet: elsewhere}}}`)
	bee.holds()
	selected.shows("status.assigned", "0")

	edgeB.patch(`{metadata: {labels: {outvane.dev/fleet: $W}}}`)
	bee.holds("named", "selected")
	selected.patch(`{metadata: {annotations: {outvane.dev/selector: "site in berlin"}}}`)
	selected.warned("InvalidSelector", "site=berlin")
	named.delete()
	bee.holds("selected")
	selected.patch(`{metadata: {annotations: {outvane.dev/selector: null}}}`)
	bee.holds()
}

func TestManifestChangesWithTheSpecAlone(t *testing.T) {
	w := newWorld(t)
	o := w.edgeService("s", "$W-a")
	o.patch(`{metadata: {annotations: {note: "a<b", ` + corev1.LastAppliedConfigAnnotation + `: "{}"}}, spec: {config: {fps: 30}}}`)
	b := w.start(setup{})
	a := b.device("$W-a")
	a.holds("s")
	want := w.expand(fmt.Sprintf(`{"apiVersion":"outvane.dev/v1alpha1","kind":"EdgeService","metadata":{"annotations":{"note":"a<b"},"creationTimestamp":%s,`+
		`"generation":2,"labels":{"outvane.dev/fleet":"$W"},"name":"s","namespace":"$W","uid":%q},"spec":{"config":{"fps":30}}}`, o.field("metadata.creationTimestamp"), o.uid))
	if got := a.manifest(o); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	sent := b.assignmentsSent()
	a.report(o, `{status: {phase: Ready}}`)
	o.shows("status.ready", "1")
	o.patch(`{metadata: {annotations: {outvane.dev/devices: "$W-a,$W-b"}}}`)
	o.shows("status.assigned", "2")
	if more := b.assignmentsSent() - sent; more != 0 {
		t.Errorf("a status write and another device's arrival sent %d messages", more)
	}

	o.patch(`{spec: {config: {fps: 60}}}`)
	w.await("the new spec", "true", func() string { return fmt.Sprint(strings.Contains(a.manifest(o), `"fps":60`)) })
	o.patch(`{spec: {config: {blob: ` + strings.Repeat("x", 300<<10) + `}}}`)
	o.warned("TooLarge", "--max-message-bytes")
	a.holds("s")
	o.delete() // or every later test's bridge would have to read it
}

func TestAssignmentsDoNotWaitForStatusWrites(t *testing.T) {
	w := newWorld(t)
	b := w.start(setup{intercept: func(r *http.Request) *http.Response {
		if !strings.HasSuffix(r.URL.Path, "/status") {
			return nil
		}
		<-r.Context().Done()
		return answer(http.StatusGatewayTimeout)
	}})
	a := b.device("$W-a")
	var names []string
	for i := range 2 * workers {
		names = append(names, fmt.Sprint("s", i))
		w.edgeService(names[i], "$W-a")
	}
	a.holds(names...)
}

func TestSecretsAreNeverAssigned(t *testing.T) {
	w := newWorld(t)
	w.create(`{apiVersion: v1, kind: Secret, ` + metadata("secret", "$W-a") + `}`)
	w.edgeService("s", "$W-a")
	b := w.start(setup{rules: append(builtin("EdgeService"), rules.Rule{Kind: corev1.SchemeGroupVersion.WithKind("Secret")})})
	b.device("$W-a").holds("s")
}

func TestAnUnlabelledEdgeServiceBelongsToTheDefaultFleet(t *testing.T) {
	w := newWorld(t)
	w.create(`{apiVersion: outvane.dev/v1alpha1, kind: EdgeService, metadata: {name: plain, annotations: {outvane.dev/devices: $W-a}}}`)
	w.create(`{apiVersion: v1, kind: Service, metadata: {name: other, annotations: {outvane.dev/devices: $W-a}}, spec: {ports: [{port: 80}]}}`)
	w.edgeService("labelled", "$W-a")
	w.start(setup{fleet: "default"}).device("$W-a").holds("plain")
	w.start(setup{}).device("$W-a").holds("labelled")
}

func TestAMisspeltKeyTakesNothingAndLeavingTheFleetIsAnEvent(t *testing.T) {
	w := newWorld(t)
	o := w.edgeService("s", "$W-a")
	b := w.start(setup{})
	a := b.device("$W-a")
	a.holds("s")
	o.patch(`{metadata: {annotations: {outvane.dev/devices: null, outvane.dev/device: $W-a}}}`)
	b.barrier()
	a.holds("s")
	o.warned("UnknownAnnotation", "outvane.dev/device ")
	o.patch(`{metadata: {labels: {outvane.dev/fleet: $Wx}}}`)
	a.holds()
	o.warned("LeftFleet", "$W-a")
}

func TestAnObjectThatOnlyTheCacheHasGetsNoRecord(t *testing.T) {
	w := newWorld(t)
	lost := w.edgeService("lost", "$W-a")
	w.edgeService("real", "$W-a")
	b := w.start(setup{intercept: func(r *http.Request) *http.Response {
		if !strings.HasSuffix(r.URL.Path, "/edgeservices/lost") {
			return nil
		}
		missing := answer(http.StatusNotFound)
		missing.Header.Set("Content-Type", "application/json")
		missing.Body = io.NopCloser(strings.NewReader(`{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404,"details":{"name":"lost"}}`))
		return missing
	}})
	b.device("$W-a").holds("real")
	b.barrier()
	if records := b.controller.assignmentRecords.about(lost.ref); len(records) > 0 {
		t.Errorf("it has the records %v", records)
	}
}
