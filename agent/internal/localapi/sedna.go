package localapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

const (
	sednaGroup = ".sedna.io"
	// unnamedOwner is what a stock worker sends when its JOB_NAME is unset.
	unnamedOwner = "sedna"
)

// workerMessage is what a Sedna worker says, less its results.
type workerMessage struct {
	owner    topics.ObjectRef
	status   topics.WorkerStatus
	counters map[string]float64
}

// workerReply has the field names that Sedna's own controller sends.
type workerReply struct {
	Status  int
	Message string
}

func (a *api) postWorkerInfo(w http.ResponseWriter, r *http.Request) (any, error) {
	worker := r.PathValue("worker")
	if err := input.CheckSource(worker); err != nil {
		return nil, invalid("name: %v", err)
	}
	data, err := readBody(w, r, a.MaxReportBytes+envelopeBytes)
	if err != nil {
		return nil, err
	}
	m, err := a.parseWorkerMessage(worker, data)
	if err != nil {
		return nil, err
	}
	assignments, _ := a.device.Assignments()
	owner, err := resolveOwner(m.owner, assignments)
	if err != nil {
		return nil, err
	}
	if err := checkReport(owner, m.apply(topics.ReportBody{}), assignments); err != nil {
		return nil, err
	}
	if owner != m.owner {
		// Until its service was assigned, the worker's report was stored under the placeholder name that it gave.
		if err := a.device.Withdraw(m.owner, worker); err != nil && !errors.Is(err, uplink.ErrNotDurable) {
			return nil, err
		}
	}
	err = a.device.Report(owner, worker, m.apply)
	if errors.Is(err, uplink.ErrNotDurable) {
		// The report is on its way, and any other code would hold the worker up in retries.
		return workerReply{http.StatusOK, err.Error()}, nil
	}
	return workerReply{http.StatusOK, "OK"}, err
}

// parseWorkerMessage passes over unknown fields, since the protocol is not ours.
func (o Options) parseWorkerMessage(worker string, data []byte) (m workerMessage, err error) {
	var name, namespace, ownerName, ownerKind string
	var info json.RawMessage
	body, err := parseBody(nullForNonFinite(data)) // a stock worker shows no error, and stops reporting after five failed posts
	if err := cmp.Or(err, checkSize("ownerInfo", body.fields["ownerInfo"], o.MaxReportBytes)); err != nil {
		return m, err
	}
	err = cmp.Or(
		body.checkCase("name", "namespace", "ownerName", "ownerKind", "kind", "status", "ownerInfo"),
		get(body, "name", "text", &name),
		get(body, "namespace", "text", &namespace),
		get(body, "ownerName", "text", &ownerName),
		get(body, "ownerKind", "text", &ownerKind),
		get(body, "kind", "text", &m.status.Phase),
		get(body, "status", "text", &m.status.Status),
		body.tree("ownerInfo", o.MaxReportDepth-1, &info), // it goes inside status
	)
	if err != nil {
		return m, err
	}
	if name != worker {
		return m, invalid("name: %.80q differs from %q in the path", name, worker)
	}
	if m.owner, err = parseOwner(ownerKind, cmp.Or(namespace, "default"), ownerName); err != nil {
		return m, err
	}
	if info == nil {
		return m, nil
	}
	return m, m.readOwnerInfo(info)
}

// parseOwner's errors use the field names of the worker's message.
func parseOwner(kind, namespace, name string) (topics.ObjectRef, error) {
	owner := topics.ObjectRef{Kind: strings.TrimSuffix(strings.ToLower(kind), sednaGroup) + sednaGroup, Namespace: namespace, Name: name}
	switch {
	case !input.IsDNS(namespace, 63):
		return owner, invalid("namespace: %.80q is not a valid namespace: use a lower-case DNS name", namespace)
	case !input.IsDNS(owner.Kind, 317):
		return owner, invalid("ownerKind: %.80q is not a valid kind: use one of Sedna's, such as jointinferenceservice", kind)
	case !input.IsDNS(name, 253):
		return owner, invalid("ownerName: %.80q is not a valid object name: use a lower-case DNS name", name)
	}
	return owner, nil
}

func (m *workerMessage) readOwnerInfo(raw json.RawMessage) error {
	info, err := parseObject("ownerInfo", raw)
	if err != nil {
		return err
	}
	m.status.OwnerInfo, m.counters = info.fields, map[string]float64{}
	for _, name := range []string{kinds.InferenceNumber, kinds.HardExampleNumber} {
		var total float64
		if err := get(info, name, "a finite number, without quotes", &total); err != nil {
			return err
		}
		if info.has(name) {
			m.counters[name] = total
		}
	}
	return nil
}

// apply makes the worker's next report, keeping what the message leaves out.
func (m workerMessage) apply(previous topics.ReportBody) topics.ReportBody {
	var before topics.WorkerStatus
	if len(m.status.OwnerInfo) == 0 && json.Unmarshal(previous.Status, &before) == nil {
		m.status.OwnerInfo = before.OwnerInfo
	}
	status, _ := marshal(m.status) // every part of it was parsed from JSON
	return topics.ReportBody{Status: status, Counters: m.counters}
}

// resolveOwner finds the one assigned object that an unnamed owner can mean,
// looking first in the worker's namespace. If there is none, it returns owner unchanged.
func resolveOwner(owner topics.ObjectRef, assignments []topics.Assignment) (topics.ObjectRef, error) {
	if _, assigned := find(assignments, owner); assigned || owner.Name != unnamedOwner {
		return owner, nil
	}
	var candidates, neighbours []topics.ObjectRef
	for _, assignment := range assignments {
		if ref := assignment.Object; ref.Kind == owner.Kind {
			candidates = append(candidates, ref)
			if ref.Namespace == owner.Namespace {
				neighbours = append(neighbours, ref)
			}
		}
	}
	if len(neighbours) > 0 {
		candidates = neighbours
	}
	switch len(candidates) {
	case 0:
		return owner, nil
	case 1:
		return candidates[0], nil
	}
	return owner, refuse(http.StatusConflict, "ownerName: %q could mean %s or %s: set the worker's JOB_NAME to its service's name",
		unnamedOwner, candidates[0], candidates[1])
}
