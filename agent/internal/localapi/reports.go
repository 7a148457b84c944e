package localapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// reportReply answers a PUT, PATCH or DELETE of a report.
type reportReply struct {
	Object topics.ObjectRef `json:"object"`
	Source string           `json:"source"`
	// Assigned is false while the report changes nothing in the cluster.
	Assigned bool `json:"assigned"`
	// Note is a human-readable warning that the request has less effect than its program may expect.
	Note string `json:"note,omitempty"`
}

// heldReport answers a GET. Unless it has expired, a PUT of it changes nothing.
type heldReport struct {
	topics.ReportBody
	Expired bool `json:"expired,omitempty"`
}

func (a *api) getReport(_ http.ResponseWriter, r *http.Request) (any, error) {
	assignments, _ := a.device.Assignments()
	target, err := a.reportTarget(r, assignments)
	if err != nil {
		return nil, err
	}
	body, expired, err := a.device.ReportOf(target.Object, target.Source)
	return heldReport{body, expired}, err
}

func (a *api) putReport(w http.ResponseWriter, r *http.Request) (any, error) {
	data, target, assignments, err := a.readReportRequest(w, r)
	if err != nil {
		return nil, err
	}
	report, behind, err := a.parseReport(target.Object.Kind, data)
	if err := cmp.Or(err, checkReport(target.Object, report, assignments)); err != nil {
		return nil, err
	}
	if behind {
		report.ObservedGeneration = uplink.NoGeneration
	}
	a.addNote(&target, assignments)
	return target, a.device.Report(target.Object, target.Source, func(topics.ReportBody) topics.ReportBody { return report })
}

// readReportRequest looks at the assignments only once the body has arrived, which may take long.
func (a *api) readReportRequest(w http.ResponseWriter, r *http.Request) (data []byte, target reportReply, assignments []topics.Assignment, err error) {
	if data, err = readBody(w, r, a.MaxReportBytes+envelopeBytes); err != nil {
		return nil, target, nil, err
	}
	assignments, _ = a.device.Assignments()
	target, err = a.reportTarget(r, assignments)
	return data, target, assignments, err
}

func (a *api) addNote(target *reportReply, assignments []topics.Assignment) {
	isJob := target.Object.Kind == kinds.Job.Name()
	switch {
	case !hasRule(target.Object.Kind, assignments):
		target.Note = noRule(target.Object.Kind)
	case target.Object.Kind == kinds.ConfigMap.Name():
		target.Note = "a ConfigMap has no status, so the report changes nothing in the cluster"
	case !target.Assigned && isJob:
		target.Note = "the device does not hold this Job, and the report will not count for one that is created later"
	case a.device.FetchedPredecessor(target.Object, target.Source):
		target.Assigned = !isJob
		target.Note = "this source last fetched an earlier object of this name, and the report is for that one: fetch the assignment again"
	}
}

func (a *api) deleteReport(_ http.ResponseWriter, r *http.Request) (any, error) {
	assignments, _ := a.device.Assignments()
	target, err := a.reportTarget(r, assignments)
	if err != nil {
		return nil, err
	}
	if !target.Assigned && a.hasJobResult(target) {
		target.Note = "the result of a Job that the device no longer holds is kept, since the bridge may not have it yet"
		return target, nil
	}
	return target, a.device.Withdraw(target.Object, target.Source)
}

func (a *api) hasJobResult(target reportReply) bool {
	if target.Object.Kind != kinds.Job.Name() {
		return false
	}
	report, _, readErr := a.device.ReportOf(target.Object, target.Source)
	status, err := kinds.ParseJobStatus(report.Status)
	return readErr == nil && err == nil && len(status.Conditions) > 0
}

func (a *api) reportTarget(r *http.Request, assignments []topics.Assignment) (reportReply, error) {
	source, err := sourceParameter(r)
	if err := cmp.Or(checkQuery(r, "source"), err); err != nil {
		return reportReply{}, err
	}
	ref, err := objectInPath(r)
	if err != nil {
		return reportReply{}, err
	}
	full, known, err := a.resolveKind(ref, assignments)
	if err != nil {
		return reportReply{}, err
	}
	if !known && !a.device.Loaded() {
		return reportReply{}, fmt.Errorf("kind: the group of %q is %w", ref.Kind, uplink.ErrUnread)
	}
	if !known {
		return reportReply{}, invalid("kind: the group of %q is not known on this device: give it too, as in %[1]s.example.com", ref.Kind)
	}
	_, assigned := find(assignments, full)
	return reportReply{Object: full, Source: source, Assigned: assigned}, nil
}

// parseReport reads a report, or a whole Kubernetes object, about an object of the given kind.
// Behind is true for an object whose own controller has yet to see its spec.
func (o Options) parseReport(kind string, data []byte) (report topics.ReportBody, behind bool, err error) {
	body, err := parseBody(data)
	if err != nil {
		return report, false, err
	}
	if body.has("apiVersion") && body.has("kind") {
		err, behind = o.readManifest(kind, body, &report), !isObserved(data)
	} else {
		err = o.readFields(body, &report)
	}
	if err == nil && kind == kinds.EdgeService.Name() && report.Status != nil {
		err = checkEdgeService(report.Status)
	}
	return report, behind, err
}

func isObserved(manifest []byte) bool {
	var object struct {
		Metadata struct{ Generation float64 }
		Status   struct{ ObservedGeneration float64 }
	}
	err := json.Unmarshal(bytes.TrimPrefix(manifest, []byte("\uFEFF")), &object)
	return err == nil && object.Status.ObservedGeneration >= object.Metadata.Generation
}

func (o Options) readFields(body object, report *topics.ReportBody) error {
	if body.has("phase") {
		return invalid(`phase: belongs inside status, as in {"status": {"phase": "Ready"}}`)
	}
	if err := body.allowOnly("status", "metrics", "counters", "indicators", "observedGeneration", "ttlSeconds"); err != nil {
		return err
	}
	whole, err := marshal(body.fields)
	if err := cmp.Or(err, checkSize("body", whole, o.MaxReportBytes)); err != nil {
		return err
	}
	err = cmp.Or(
		body.tree("status", o.MaxReportDepth, &report.Status),
		body.tree("indicators", o.MaxReportDepth, &report.Indicators),
		body.numbers("metrics", &report.Metrics),
		body.numbers("counters", &report.Counters),
		get(body, "observedGeneration", "a whole number", (*integer)(&report.ObservedGeneration)),
		get(body, "ttlSeconds", "a number of seconds", &report.TTLSeconds),
	)
	if err != nil || report.Indicators == nil {
		return err
	}
	indicators, err := parseObject("indicators", report.Indicators)
	return cmp.Or(err, indicators.allowOnly("businessIndicator", "systemIndicator", "extendedIndicator"))
}

// readManifest takes the status of an object from another cluster.
func (o Options) readManifest(kind string, body object, report *topics.ReportBody) error {
	var apiVersion, given string
	err := cmp.Or(body.checkCase("status"), get(body, "apiVersion", "text", &apiVersion), get(body, "kind", "text", &given))
	if err != nil {
		return err
	}
	if given == "List" {
		return invalid("kind: the body is a List: send one object, by giving kubectl its name")
	}
	if group, _, grouped := strings.Cut(apiVersion, "/"); grouped {
		given += "." + group
	}
	if given = strings.ToLower(given); given != kind {
		return invalid("kind: the body is a %.80q, and the path names a %s", given, kind)
	}
	if !body.has("status") {
		return invalid("status: the object has none yet")
	}
	if err := checkSize("status", body.fields["status"], o.MaxReportBytes); err != nil {
		return err
	}
	if err := body.tree("status", o.MaxReportDepth, &report.Status); err != nil {
		return err
	}
	status, err := parseObject("status", report.Status)
	if err != nil {
		return err
	}
	delete(status.fields, "observedGeneration") // it counts the other cluster's edits
	report.Status, err = marshal(status.fields)
	return err
}

func checkEdgeService(raw json.RawMessage) error {
	status, err := parseObject("status", raw)
	var phase, message string
	err = cmp.Or(err, status.allowOnly("phase", "message"), get(status, "phase", "text", &phase), get(status, "message", "text", &message))
	if err == nil && !slices.Contains([]string{kinds.PhasePending, kinds.PhaseReady, kinds.PhaseFailed}, phase) {
		return invalid("status.phase: %.80q is not Pending, Ready or Failed", phase)
	}
	return err
}
