package localapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// A patch is a JSON merge patch (RFC 7386) of a report, in which some lists are merged item by item.
type patch struct {
	set topics.ReportBody
	// removed has the fields that are null, and removedMetrics the metrics.
	removed, removedMetrics []string
}

// listKeys has the lists that are merged, and the field that tells their items apart.
var listKeys = map[string]string{
	"status.conditions":            "type",
	"indicators.businessIndicator": "name", "indicators.systemIndicator": "name", "indicators.extendedIndicator": "name",
}

func (a *api) patchReport(w http.ResponseWriter, r *http.Request) (any, error) {
	data, target, assignments, err := a.readReportRequest(w, r)
	if err != nil {
		return nil, err
	}
	p, err := a.parsePatch(data)
	if err != nil {
		return nil, err
	}
	a.addNote(&target, assignments)
	return target, a.device.Patch(target.Object, target.Source, slices.Collect(maps.Keys(p.set.Metrics)), func(previous topics.ReportBody) (topics.ReportBody, error) {
		report, err := p.apply(previous)
		if err == nil && target.Object.Kind == kinds.EdgeService.Name() && report.Status != nil {
			err = checkEdgeService(report.Status)
		}
		checked := report
		checked.ObservedGeneration = max(0, checked.ObservedGeneration) // it may be uplink.NoGeneration
		return report, cmp.Or(err, checkReport(target.Object, checked, assignments))
	})
}

func (o Options) parsePatch(data []byte) (p patch, err error) {
	body, err := parseBody(data)
	if err != nil {
		return p, err
	}
	if body.has("apiVersion") && body.has("kind") {
		return p, invalid("body: is a whole object, which replaces the report: send it with PUT")
	}
	if p.removed = body.nulls(); slices.Contains(p.removed, "counters") {
		return p, invalid("counters: cannot be removed, since totals never fall: DELETE withdraws them with the report")
	}
	if body.has("metrics") {
		if err := checkSize("metrics", body.fields["metrics"], o.MaxReportBytes); err != nil {
			return p, err
		}
		metrics, err := parseObject("metrics", body.fields["metrics"])
		if err != nil {
			return p, err
		}
		p.removedMetrics = metrics.nulls()
		maps.DeleteFunc(metrics.fields, func(name string, _ json.RawMessage) bool { return !metrics.has(name) })
		if body.fields["metrics"], err = marshal(metrics.fields); err != nil {
			return p, err
		}
	}
	if err := o.readFields(body, &p.set); err != nil {
		return p, err
	}
	if err := p.set.Validate(); err != nil {
		return p, invalid("%v", err)
	}
	return p, nil
}

func (o object) nulls() []string { return slices.DeleteFunc(o.keys(), o.has) }

// apply leaves out the counters that the patch does not name, which keep their totals by themselves.
func (p patch) apply(r topics.ReportBody) (_ topics.ReportBody, err error) {
	for _, field := range p.removed {
		switch field {
		case "status":
			r.Status = nil
		case "metrics":
			r.Metrics = nil
		case "indicators":
			r.Indicators = nil
		case "observedGeneration":
			r.ObservedGeneration = 0
		case "ttlSeconds":
			r.TTLSeconds = nil
		}
	}
	metrics := map[string]float64{}
	maps.Copy(metrics, r.Metrics)
	maps.Copy(metrics, p.set.Metrics)
	for _, name := range p.removedMetrics {
		delete(metrics, name)
	}
	if r.Metrics = metrics; len(metrics) == 0 {
		r.Metrics = nil
	}
	// A status that is left alone is still about the generation that it was made for.
	if p.set.Status != nil || r.Status == nil || p.set.ObservedGeneration != 0 {
		r.ObservedGeneration = p.set.ObservedGeneration
	}
	r.Counters, r.TTLSeconds = p.set.Counters, cmp.Or(p.set.TTLSeconds, r.TTLSeconds)
	if r.Status, err = merge("status", r.Status, p.set.Status); err == nil {
		r.Indicators, err = merge("indicators", r.Indicators, p.set.Indicators)
	}
	return r, err
}

// merge applies a change to the value at path. Both are valid JSON with no white space, or nil.
// A change with no effect returns old byte for byte, or the result would be written as a new status.
func merge(path string, old, change json.RawMessage) (json.RawMessage, error) {
	switch {
	case change == nil:
		return old, nil
	case change[0] == '[' && listKeys[path] != "":
		return mergeList(path, old, change)
	case change[0] != '{':
		return change, nil
	}
	if old == nil || old[0] != '{' {
		old = json.RawMessage("{}")
	}
	merged, oldErr := parseObject(path, old)
	changes, err := parseObject(path, change)
	if err := cmp.Or(oldErr, err); err != nil {
		return nil, err
	}
	before := maps.Clone(merged.fields)
	for _, key := range changes.keys() {
		if !changes.has(key) {
			delete(merged.fields, key)
		} else if merged.fields[key], err = merge(changes.name(key), merged.fields[key], changes.fields[key]); err != nil {
			return nil, err
		}
	}
	if maps.EqualFunc(before, merged.fields, slices.Equal) {
		return old, nil
	}
	return marshal(merged.fields)
}

// mergeList replaces an item whole, so that a condition never keeps the reason of its opposite.
func mergeList(path string, old, change json.RawMessage) (json.RawMessage, error) {
	keyOf := func(item json.RawMessage) (key string) {
		fields, _ := parseObject(path, item) // an item that is not an object has no key
		_ = get(fields, listKeys[path], "text", &key)
		return key
	}
	var items, changes []json.RawMessage
	_ = json.Unmarshal(old, &items) // an old value that is not a list is replaced
	if err := json.Unmarshal(change, &changes); err != nil {
		return nil, invalid("%s: %v", path, err)
	}
	places, changed := map[string]int{}, map[string]bool{}
	for i, item := range items {
		places[keyOf(item)] = i
	}
	for i, item := range changes {
		key := keyOf(item)
		if key == "" || changed[key] {
			return nil, invalid("%s[%d].%s: must be a text that no other item has, since the list is merged by it", path, i, listKeys[path])
		}
		if place, found := places[key]; found {
			items[place] = item
		} else {
			items = append(items, item)
		}
		changed[key] = true
	}
	return marshal(append([]json.RawMessage{}, items...))
}
