package promises

import (
	"regexp"
	"strings"
	"testing"
)

// These surfaces lie in packages that only their own program may import, so they are read from the source.

// replies names the type of each route's reply in package localapi.
var replies = map[string]string{
	"/v1/reports": "reportReply", "/v1/resources": "resource", "/sedna/workers": "workerReply",
}

// addList adds the fields of GET /v1/assignments, which has no type: the agent writes its opening as text.
func (s *surface) addList(t *testing.T) {
	for _, literal := range literals(parse(t, "agent/internal/localapi")...) {
		if !strings.HasSuffix(literal, `"items":[`) {
			continue
		}
		for name, value := range decode[map[string]any](t, []byte(literal+"]}")) {
			switch value.(type) {
			case string:
				s.add("/v1/assignments", "."+name, "string")
			case []any:
				s.add("/v1/assignments", "."+name+"[]", "any")
			}
		}
	}
}

func routes(t *testing.T) (s surface) {
	for name, args := range calls(t, "agent/internal/localapi") {
		switch words := literals(args...); name {
		case "Handle":
			for _, method := range words[1:] {
				s.add("agent", method, wildcard.ReplaceAllString(words[0], "*"))
			}
		case "parameter":
			s.add("agent query parameter", words[0])
		}
	}
	for name, args := range calls(t, "bridge") {
		if name == "Handle" || name == "HandleFunc" {
			s.add("bridge", literals(args[0])[0])
		}
	}
	return s
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

func metrics(t *testing.T) (s surface) {
	metric := func(name, kind string, labels []string) {
		s.add(name, kind)
		for _, label := range labels {
			s.add(name, "label", label)
		}
	}
	// The manual's table of series is generated from the bridge's own.
	for _, row := range seriesRow.FindAllStringSubmatch(string(read(t, "../../../docs/reference/series.md")), -1) {
		kind := "gauge"
		if strings.HasSuffix(row[1], "_total") {
			kind = "counter"
		}
		metric(row[1], kind, regexp.MustCompile(`\w+`).FindAllString(row[2], -1))
	}
	var prefix string
	// Each of these takes a name, its help and its labels.
	for _, dir := range []string{"bridge/internal/metrics", "internal/protocol/metrics"} {
		for name, args := range calls(t, dir) {
			kind := kindOfMetric.FindStringSubmatch(strings.ToLower(name))
			switch words := literals(args...); {
			case name == "WrapRegistererWithPrefix":
				prefix = words[0]
			case kind != nil && len(words) > 0:
				metric(prefix+words[0], kind[1], words[2:])
			}
		}
	}
	for name, args := range calls(t, "bridge") {
		if name == "describe" {
			metric(literals(args[0])[0], "gauge", literals(args[2:]...))
		}
	}
	return s
}

var seriesRow = regexp.MustCompile("(?m)^\\| `(outvane_\\w+)` \\|([^|]*)\\|")

var kindOfMetric = regexp.MustCompile(`^(?:new)?(counter|gauge|histogram)(?:vec)?$`)

// labels also finds annotations, taints and the names of managers.
func labels(t *testing.T) (s surface) {
	ours := regexp.MustCompile(`^(\w+\.)?outvane\.dev/[-\w]*$`)
	for _, literal := range literals(parse(t, "")...) {
		if ours.MatchString(literal) {
			s.add(literal)
		}
	}
	return s
}
