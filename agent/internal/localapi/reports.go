package localapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// receipt answers a PUT or DELETE of a report.
type receipt struct {
	Object topics.ObjectRef `json:"object"`
	Source string           `json:"source"`
	// Assigned is false while the report changes nothing in the cluster.
	Assigned bool `json:"assigned"`
}

func (a *api) putReport(w http.ResponseWriter, r *http.Request) (any, error) {
	target, err := a.reportTarget(r)
	if err != nil {
		return nil, err
	}
	data, err := readBody(w, r, a.MaxReportBytes+envelopeBytes)
	if err != nil {
		return nil, err
	}
	report, err := a.parseReport(target.Object.Kind, data)
	if err != nil {
		return nil, err
	}
	return target, a.device.Report(target.Object, target.Source, func(topics.ReportBody) topics.ReportBody { return report })
}

func (a *api) deleteReport(_ http.ResponseWriter, r *http.Request) (any, error) {
	target, err := a.reportTarget(r)
	if err != nil {
		return nil, err
	}
	return target, a.device.Withdraw(target.Object, target.Source)
}

func (a *api) reportTarget(r *http.Request) (receipt, error) {
	source, given, err := parameter(r, "source")
	if err != nil {
		return receipt{}, err
	}
	if !given {
		source = topics.DefaultSource
	}
	if err := input.CheckSource(source); err != nil {
		return receipt{}, invalid("source: %v", err)
	}
	ref, err := objectInPath(r)
	if err != nil {
		return receipt{}, err
	}
	assignments, _ := a.device.Assignments()
	full, known, err := a.resolveKind(ref, assignments)
	if err != nil {
		return receipt{}, err
	}
	if !known {
		return receipt{}, invalid("kind: the group of %q is not known on this device: give it too, as in %[1]s.example.com", ref.Kind)
	}
	_, assigned := find(assignments, full)
	return receipt{full, source, assigned}, nil
}

// parseReport reads a report, or a whole Kubernetes object, about an object of the given kind.
func (o Options) parseReport(kind string, data []byte) (report topics.ReportBody, err error) {
	body, err := parseBody(data)
	if err != nil {
		return report, err
	}
	if body.has("apiVersion") && body.has("kind") {
		err = o.readManifest(kind, body, &report)
	} else {
		err = o.readFields(body, &report)
	}
	if err != nil {
		return report, err
	}
	if err := report.Validate(); err != nil {
		return report, invalid("%v", err)
	}
	if kind == edgeServiceKind && report.Status != nil {
		err = checkEdgeService(report.Status)
	}
	return report, err
}

func (o Options) readFields(body object, report *topics.ReportBody) error {
	if body.has("phase") {
		return invalid(`phase: belongs inside status, as in {"status": {"phase": "Ready"}}`)
	}
	if err := body.only("status", "metrics", "counters", "indicators", "observedGeneration", "ttlSeconds"); err != nil {
		return err
	}
	whole, err := marshal(body.fields)
	if err := cmp.Or(err, oversize("body", whole, o.MaxReportBytes)); err != nil {
		return err
	}
	err = cmp.Or(
		body.tree("status", o.MaxReportDepth, &report.Status),
		body.tree("indicators", o.MaxReportDepth, &report.Indicators),
		body.numbers("metrics", &report.Metrics),
		body.numbers("counters", &report.Counters),
		get(body, "observedGeneration", "a whole number", &report.ObservedGeneration),
		get(body, "ttlSeconds", "a number of seconds", &report.TTLSeconds),
	)
	if err != nil || report.Indicators == nil {
		return err
	}
	indicators, err := parseObject("indicators", report.Indicators)
	return cmp.Or(err, indicators.only("businessIndicator", "systemIndicator", "extendedIndicator"))
}

// readManifest takes the status of an object from another cluster.
func (o Options) readManifest(kind string, body object, report *topics.ReportBody) error {
	var apiVersion, given string
	err := cmp.Or(body.spelled("status"), get(body, "apiVersion", "text", &apiVersion), get(body, "kind", "text", &given))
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
	if err := oversize("status", body.fields["status"], o.MaxReportBytes); err != nil {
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
	err = cmp.Or(err, status.only("phase", "message"), get(status, "phase", "text", &phase), get(status, "message", "text", &message))
	if err == nil && !slices.Contains([]string{"Pending", "Ready", "Failed"}, phase) {
		return invalid("status.phase: %.80q is not Pending, Ready or Failed", phase)
	}
	return err
}
